// The warp dialect: how one thread block computes a tile program.

#ifndef KILN_DIALECT_WARP_IR_WARP_H
#define KILN_DIALECT_WARP_IR_WARP_H

#include "kiln/Dialect/Tile/IR/Tile.h"
#include "kiln/Layout/Layout.h"
#include "kiln/Target/Architecture.h"
#include "kiln/Target/Instructions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include "kiln/Dialect/Warp/IR/WarpDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "kiln/Dialect/Warp/IR/WarpAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "kiln/Dialect/Warp/IR/WarpTypes.h.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/Warp/IR/WarpOps.h.inc"

namespace kiln::warp {

/// The dialect describes these attributes.
inline constexpr llvm::StringLiteral kTargetAttr = "warp.target";
inline constexpr llvm::StringLiteral kFallbackAttr = "warp.fallback";
inline constexpr llvm::StringLiteral kGeneralAttr = "warp.general";
inline constexpr llvm::StringLiteral kChooserAttr = "warp.chooser";
inline constexpr llvm::StringLiteral kCandidatesAttr = "warp.candidates";
inline constexpr llvm::StringLiteral kTilingAttr = "warp.tiling";
inline constexpr llvm::StringLiteral kTilingOfAttr = "warp.tiling_of";
inline constexpr llvm::StringLiteral kMultipleOfAttr = "warp.multiple_of";
inline constexpr llvm::StringLiteral kWithinAttr = "warp.within";
inline constexpr llvm::StringLiteral kComputeWarpsAttr = "warp.compute_warps";
inline constexpr llvm::StringLiteral kOverfullAttr = "warp.overfull";
inline constexpr llvm::StringLiteral kBlocksPerSmAttr = "warp.blocks_per_sm";
inline constexpr llvm::StringLiteral kRoleWarpsAttr = "warp.role_warps";
inline constexpr llvm::StringLiteral kRoleRegistersAttr = "warp.role_registers";
inline constexpr llvm::StringLiteral kTilesAttr = "warp.tiles";
inline constexpr llvm::StringLiteral kSlotAttr = "warp.slot";
inline constexpr llvm::StringLiteral kInFlightAttr = "warp.in_flight";
inline constexpr llvm::StringLiteral kDeferredAttr = "warp.deferred";
inline constexpr llvm::StringLiteral kExpandedAttr = "warp.expanded";
inline constexpr llvm::StringLiteral kClusterAttr = "warp.cluster";
inline constexpr llvm::StringLiteral kLaunchAttr = "warp.launch";
inline constexpr llvm::StringLiteral kDecisionsAttr = "warp.decisions";

/// Marks a module that holds this version's plans; see Pipelines/Dumps.h. Raise
/// the number when a change to the warp dialect, to a lowering or to the
/// runtime's interface would make an earlier dump build wrongly. Version 1 had
/// no mark. The number is part of the name so that bytecode shows it too.
inline constexpr llvm::StringLiteral kVersionMark = "kiln.v2_dump";

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_IR_WARP_H
