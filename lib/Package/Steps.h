// The steps that the files of this folder offer each other.

#ifndef KILN_PACKAGE_STEPS_H
#define KILN_PACKAGE_STEPS_H

#include "kiln/Dialect/Host/IR/Exports.h"
#include "kiln/Package/Library.h"
#include "kiln/Package/Tools.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/OptimizationLevel.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln::package {

/// Reports a failure that lies in no source line.
mlir::LogicalResult report(mlir::MLIRContext *context, const Failure &failure);

/// Sets up LLVM's back ends, and the context's translations to LLVM IR. It must
/// come before any of the steps below, and outside their threads.
void prepareBackEnds(mlir::MLIRContext &context);

/// One run of LLVM, whose errors it collects instead of ending the process.
class BackEnd {
public:
  /// `subject` names what is compiled, in messages.
  explicit BackEnd(std::string subject);
  BackEnd(const BackEnd &) = delete;
  BackEnd &operator=(const BackEnd &) = delete;
  ~BackEnd();

  std::optional<Failure> selectMachine(const llvm::Triple &triple,
                                       llvm::StringRef chip,
                                       llvm::StringRef features,
                                       const llvm::TargetOptions &options,
                                       llvm::CodeGenOptLevel level);
  /// Translates a module of the LLVM dialect for the machine. Gives null after
  /// reporting to the module's context.
  std::unique_ptr<llvm::Module> translate(mlir::Operation *module,
                                          llvm::StringRef name);
  /// Links in what `into` refers to, or with `all`, everything.
  void link(llvm::Module &into, std::unique_ptr<llvm::Module> from, bool all);
  void linkBitcode(llvm::Module &into, llvm::StringRef bitcode, bool all);
  void optimize(llvm::Module &module, llvm::OptimizationLevel level);
  /// Fails if this or any step before it did.
  Result<std::string> emit(llvm::Module &module, llvm::CodeGenFileType type);

private:
  void adopt(llvm::Module &module) const;
  bool isSound(const llvm::Module &module);

  std::string subject;
  std::string errors;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
};

/// Does 64-bit arithmetic in 32 bits where its values are known to fit. This
/// runs after the optimiser, which would widen some of it again.
void narrowIndices(llvm::Function &kernel);

/// ptxas divides 64-bit integers in a subroutine. Once a lone thread calls it,
/// every caller counts as divergent and loses its uniform registers. So a
/// kernel that elects a thread divides in line.
void expandDivisions(llvm::Function &kernel);

/// If the only use of a register is as the left operand of a WGMMA in a later
/// loop, ptxas 13.0 may take it for dead after that WGMMA, and the next step
/// then multiplies whatever was put there. A second use before the loop
/// prevents that. This runs last, since LLVM may itself move an operand out of
/// its loop.
void protectInvariantOperands(llvm::Function &kernel);

/// Where a kernel computes its addresses and masks again, instead of holding
/// them in registers. A main loop is an innermost loop with matmuls.
enum class Rematerialization : uint8_t { None, OutsideMainLoops, Everywhere };
void rematerialize(llvm::Function &kernel, Rematerialization extent);

/// Nothing for a kernel without `setmaxnreg`.
std::optional<RoleRegisters> readRoleRegisters(llvm::Function &kernel);
void setRoleRegisters(llvm::Function &kernel, RoleRegisters shares);

/// What is done to a kernel so that it spills less.
struct Remedy {
  Rematerialization extent = Rematerialization::None;
  std::optional<RoleRegisters> registers = {};
  /// Whether ptxas must not spill to fit more blocks on an SM.
  bool givesUpOccupancy = false;
};
/// For some kernels, by their names in the cubin.
using Remedies = llvm::StringMap<Remedy>;

/// The kernels of one target, as optimized LLVM IR.
class DeviceCode {
public:
  explicit DeviceCode(const target::Architecture &architecture);

  /// Takes the modules of one image and the hand-written ones.
  mlir::LogicalResult compile(llvm::ArrayRef<mlir::gpu::GPUModuleOp> modules,
                              const SourceNames &names);
  /// The PTX of the kernels that `remedies` names.
  Result<std::string> emit(const Remedies &remedies);
  /// What the plan gave a kernel's roles.
  std::optional<RoleRegisters> roleRegistersOf(llvm::StringRef kernel) const {
    return readRoleRegisters(*whole->getFunction(kernel));
  }

private:
  const target::Architecture &architecture;
  BackEnd backEnd;
  std::unique_ptr<llvm::Module> whole;
};

/// LLVM writes a quote in the name of a `.file` as `\"`, where ptxas ends the
/// name. This writes it in octal.
std::string escapeQuotesInFileNames(llvm::StringRef ptx);
/// The name of the source file that has this number in `.loc` directives.
std::optional<std::string> findFileName(llvm::StringRef ptx,
                                        llvm::StringRef number);

/// Whether so many bytes of spills are a few scalars, which cost little.
bool isHarmless(int64_t spilled, const Image &image);

/// Runs ptxas, and fills in the cubin, its complaints, and the resources of
/// each kernel.
std::optional<Failure> runPtxas(Image &image, const ImageOptions &options);
/// The same, and reports a failure at its line of the program.
mlir::LogicalResult assemble(Image &image, mlir::MLIRContext *context,
                             const ImageOptions &options);
/// How often ptxas has noted that it gave up speed in the kernel.
size_t countNotes(const Image &image, const Kernel &kernel);
/// Warns of those notes, of other complaints and of spills.
mlir::LogicalResult reportComplaints(const Image &image,
                                     mlir::MLIRContext *context,
                                     const ImageOptions &options);

/// Gives `image` the PTX of `code`, with a remedy for each kernel that spills
/// less so. Then assembles it, and reports ptxas's complaints.
mlir::LogicalResult assembleWithFewestSpills(Image &image, DeviceCode &code,
                                             mlir::MLIRContext *context,
                                             const ImageOptions &options);

/// The host code, the runtime and one fatbin for each image, as an ELF object.
mlir::FailureOr<std::string> emitHostObject(mlir::ModuleOp program,
                                            llvm::ArrayRef<Image> images,
                                            llvm::ArrayRef<std::string> fatbins,
                                            const DriverNeed &driver,
                                            const LibraryOptions &options);

/// The contents of the shared library `file`, made from that object.
Result<std::string> linkSharedLibrary(const std::string &object,
                                      const std::string &file,
                                      target::Host host);

/// `wanted`, with as many underscores after it as make it new to `taken`.
std::string claimName(llvm::StringRef wanted, llvm::StringSet<> &taken);
/// A distinct identifier for each parameter, and none that is `taken`.
std::vector<std::string> claimNames(const host::Export &function,
                                    llvm::StringSet<> taken);
/// Trimmed UTF-8, with no control character but line feeds.
std::string printableText(llvm::StringRef text);

/// Refuses an export whose C name means something else in the header.
std::optional<Failure> checkCNames(llvm::ArrayRef<host::Export> exports,
                                   llvm::StringRef name);
std::string writeHeader(llvm::ArrayRef<host::Export> exports,
                        llvm::StringRef name);
std::string writeManifest(mlir::ModuleOp program,
                          llvm::ArrayRef<host::Export> exports,
                          llvm::ArrayRef<Image> images,
                          const LibraryOptions &options,
                          llvm::StringRef ptxasVersion);

} // namespace kiln::package

#endif // KILN_PACKAGE_STEPS_H
