// Writes what CUTLASS's headers say of Blackwell's instructions to a file, as a
// JSON object on each line: their descriptors, and where each operand lies.
//
// A layout is a list of axes, and an axis a list of [size, stride] from its
// fastest digit on.

#include <cute/tensor.hpp>

#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm120.hpp>

#include <fstream>

using namespace cute;
using UMMA::Major;

namespace {

/// Each matmul is this many instructions along K.
constexpr int steps = 4;
std::ofstream out;

template <typename Type>
using K128 = UMMA::Layout_K_SW128_Atom<Type>;
template <typename Type>
using Mn128 = UMMA::Layout_MN_SW128_Atom<Type>;

template <typename Axis>
void writeAxis(const Axis &axis) {
  auto flat = flatten(make_layout(axis));
  const char *opening = "[[";
  for_each(make_seq<decltype(rank(flat))::value>{}, [&](auto digit) {
    out << opening << int(get<digit>(flat.shape())) << ","
        << int(get<digit>(flat.stride())) << "]";
    opening = ",[";
  });
  out << "]";
}

template <typename First, typename... Rest>
void writeLayout(const std::string &key, const First &first,
                 const Rest &...rest) {
  out << ", \"" << key << "\": [";
  writeAxis(first);
  ((out << ",", writeAxis(rest)), ...);
  out << "]";
}

template <typename Layout>
void writeTwoAxes(const std::string &key, const Layout &both) {
  writeLayout(key, layout<0>(both), layout<1>(both));
}

template <typename ValueAt>
void writeSteps(const std::string &key, const ValueAt &valueAt) {
  out << ", \"" << key << "\": [";
  for (int step = 0; step < steps; ++step)
    out << (step ? "," : "") << uint64_t(valueAt(step));
  out << "]";
}

/// For a layout of shape ((rows, K), 1, steps).
template <typename Layout>
void writeOperand(const std::string &key, const Layout &tile) {
  writeLayout(key, layout<0, 0>(tile),
              make_layout(layout<0, 1>(tile), layout<2>(tile)));
}

/// An `Atom` of void stands for tensor memory.
template <typename Fragment, typename Type, typename Atom, typename Shape>
void writeMatrix(const std::string &key, const Shape &shape) {
  if constexpr (std::is_void_v<Atom>) {
    auto tile = Fragment::make(shape);
    writeOperand(key, tile.layout());
    writeSteps(key + "_addresses", [&](int step) {
      return raw_pointer_cast(tile(_, 0, step).data());
    });
  } else {
    auto placed = UMMA::tile_to_mma_shape(Atom(), shape);
    writeOperand(key, placed.layout_b());
    auto swizzle = placed.layout_a();
    out << ", \"" << key << "_swizzle\": [" << swizzle.num_bits << ","
        << swizzle.num_base << "," << swizzle.num_shft << "]";
    // A padded element takes a byte, whatever its type.
    using Stored =
        std::conditional_t<std::is_same_v<Atom, K128<uint8_t>>, uint8_t, Type>;
    auto descriptors = make_tensor<Fragment>(
        make_tensor(make_smem_ptr<Stored>(nullptr), placed));
    writeSteps(key + "_descriptors",
               [&](int step) { return descriptors(0, 0, step); });
  }
}

template <typename Traits, int Lines, typename Fragment>
auto writeScales(const std::string &key) {
  using Block = Int<Traits::SFVecSize>;
  constexpr auto depth = size<2>(typename Traits::Shape_MNK());
  auto tile = Fragment::make(
      make_shape(make_shape(Int<Lines>(), make_shape(Block(), depth / Block())),
                 _1(), Int<steps>()));
  writeLayout(
      key, layout<0, 0>(tile.layout()),
      make_layout(layout<0, 1, 1>(tile.layout()), layout<2>(tile.layout())));
  auto addressAt = [=](int step) {
    return raw_pointer_cast(tile(_, 0, step).data());
  };
  writeSteps(key + "_addresses", addressAt);
  return addressAt;
}

void begin(const std::string &instruction, const std::string &types = "") {
  out << R"({"instruction": ")" << instruction << R"(", "types": ")" << types
      << "\"";
}

/// `ASharedAtom` and `BSharedAtom` are how the operands lie in shared memory.
template <typename ASharedAtom, typename BSharedAtom, typename... Operation>
void tensorMatmul(const std::string &kind, const std::string &types) {
  using Traits = MMA_Traits<Operation...>;
  using Shape = typename Traits::Shape_MNK;
  constexpr auto group = size(typename Traits::ThrID());
  constexpr auto rows = size<0>(Shape()) / group;
  constexpr auto columns = size<1>(Shape());
  constexpr auto depth = size<2>(Shape());
  auto shapeOf = [=](auto lines) {
    return make_shape(make_shape(lines, depth), _1(), Int<steps>());
  };
  begin("tcgen05.mma.cta_group::" + std::to_string(group) + ".kind::" + kind,
        types);
  writeLayout("a_rows", layout<0>(typename Traits::ALayout()),
              layout<1, 0>(typename Traits::ALayout()));
  writeLayout("b_rows", layout<0>(typename Traits::BLayout()),
              layout<1, 0>(typename Traits::BLayout()));
  writeMatrix<typename Traits::FrgTypeA, typename Traits::ValTypeA,
              ASharedAtom>("a", shapeOf(rows));
  writeMatrix<typename Traits::FrgTypeB, typename Traits::ValTypeB,
              BSharedAtom>("b", shapeOf(columns / group));
  auto d =
      Traits::FrgTypeC::make(make_shape(make_shape(rows, columns), _1(), _1()));
  writeTwoAxes("d", layout<0>(d.layout()));
  const auto fixed = Traits().idesc_;
  if constexpr (std::is_same_v<decltype(fixed), const UMMA::InstrDescriptor>) {
    writeSteps("descriptors", [&](int) { return fixed.desc_; });
  } else {
    auto a = writeScales<Traits, rows, typename Traits::FrgTypeSFA>("a_scales");
    auto b =
        writeScales<Traits, columns, typename Traits::FrgTypeSFB>("b_scales");
    writeSteps("descriptors", [&](int step) {
      return UMMA::make_runtime_instr_desc_block_scaled<>(fixed, a(step),
                                                          b(step)) >>
             32;
    });
  }
  out << "}\n";
}

/// `cells` numbers the bits of tensor memory that `other` refers to.
template <typename Operation>
void tensorLoad(const std::string &form) {
  using Traits = Copy_Traits<Operation>;
  begin("tcgen05.ld.sync.aligned." + form);
  writeLayout("cells", typename Traits::ValID());
  writeTwoAxes("other", typename Traits::DstLayout());
  out << "}\n";
}

template <typename Operation>
void tensorStore(const std::string &form) {
  using Traits = Copy_Traits<Operation>;
  begin("tcgen05.st.sync.aligned." + form);
  writeLayout("cells", typename Traits::ValID());
  writeTwoAxes("other", typename Traits::SrcLayout());
  out << "}\n";
}

/// `cells` has the axes rows, bits and copies, where `Rows` are digits of it.
template <typename Operation, int... Rows>
void tensorCopy(const std::string &form) {
  auto cells = append<4>(typename Copy_Traits<Operation>::ValID());
  begin("tcgen05.cp." + form);
  constexpr int firstCopy = sizeof...(Rows) + 1;
  writeLayout("cells", select<Rows...>(cells), layout<1>(cells),
              take<firstCopy, 4>(cells));
  out << "}\n";
}

/// Each layout takes a thread and its value to a column-major index.
template <typename Operation>
void warpMatmul(const std::string &form, const std::string &types) {
  using Traits = MMA_Traits<Operation>;
  begin("mma.sync.aligned." + form, types);
  writeTwoAxes("a", typename Traits::ALayout());
  writeTwoAxes("b", typename Traits::BLayout());
  writeTwoAxes("d", typename Traits::CLayout());
  writeTwoAxes("a_scales", typename Traits::SFALayout());
  writeTwoAxes("b_scales", typename Traits::SFBLayout());
  out << "}\n";
}

using Half = half_t;
using Brain = bfloat16_t;
using Tf32 = tfloat32_t;
using E4m3 = float_e4m3_t;
using E5m2 = float_e5m2_t;
using E2m1 = float_e2m1_t;
using PaddedE2m1 = cutlass::detail::float_e2m1_unpacksmem_t;
using PaddedE2m3 = cutlass::detail::float_e2m3_unpacksmem_t;
using PaddedE3m2 = cutlass::detail::float_e3m2_unpacksmem_t;
using Ue8m0 = float_ue8m0_t;
using Ue4m3 = float_ue4m3_t;
constexpr Major alongK = Major::K;
constexpr Major alongRows = Major::MN;

void plainMatmuls() {
  using namespace UMMA;
  tensorMatmul<
      Layout_K_INTER_Atom<Brain>, Layout_K_SW32_Atom<Brain>,
      SM100_MMA_F16BF16_SS<Brain, Brain, float, 128, 24, alongK, alongK>>(
      "f16", "bf16 bf16 f32");
  tensorMatmul<Layout_K_SW64_Atom<Half>, K128<Half>,
               SM100_MMA_F16BF16_SS<Half, Half, Half, 64, 8, alongK, alongK>>(
      "f16", "f16 f16 f16");
  tensorMatmul<
      Layout_MN_INTER_Atom<Half>, Layout_MN_SW32_Atom<Half>,
      SM100_MMA_F16BF16_SS<Half, Half, float, 64, 48, alongRows, alongRows>>(
      "f16", "f16 f16 f32");
  tensorMatmul<Layout_MN_SW64_Atom<Half>, Mn128<Half>,
               SM100_MMA_F16BF16_SS<Half, Half, float, 128, 256, alongRows,
                                    alongRows, ScaleIn::Neg>>("f16",
                                                              "-f16 f16 f32");
  tensorMatmul<void, K128<Half>,
               SM100_MMA_F16BF16_TS<Half, Half, float, 64, 40, alongK, alongK>>(
      "f16", "f16 f16 f32");
  tensorMatmul<
      Layout_MN_SW128_32B_Atom<Tf32>, Layout_MN_SW128_32B_Atom<Tf32>,
      SM100_MMA_TF32_SS<Tf32, Tf32, float, 128, 64, alongRows, alongRows>>(
      "tf32", "tf32 tf32 f32");
  tensorMatmul<void, K128<Tf32>,
               SM100_MMA_TF32_TS<Tf32, Tf32, float, 128, 32, alongK, alongK,
                                 ScaleIn::One, ScaleIn::Neg>>("tf32",
                                                              "tf32 -tf32 f32");
  tensorMatmul<
      void, Mn128<E5m2>,
      SM100_MMA_F8F6F4_TS<E4m3, E5m2, float, 128, 128, alongK, alongRows>>(
      "f8f6f4", "e4m3 e5m2 f32");
  tensorMatmul<
      Mn128<int8_t>, K128<uint8_t>,
      SM100_MMA_S8_SS<int8_t, uint8_t, int32_t, 128, 48, alongRows, alongK>>(
      "i8", "s8 u8 s32");

  tensorMatmul<
      K128<Brain>, K128<Brain>,
      SM100_MMA_F16BF16_2x1SM_SS<Brain, Brain, float, 256, 80, alongK, alongK>>(
      "f16", "bf16 bf16 f32");
  tensorMatmul<Mn128<Brain>, Mn128<Brain>,
               SM100_MMA_F16BF16_2x1SM_SS<Brain, Brain, float, 128, 256,
                                          alongRows, alongRows>>(
      "f16", "bf16 bf16 f32");
  tensorMatmul<
      void, K128<Half>,
      SM100_MMA_F16BF16_2x1SM_TS<Half, Half, float, 256, 64, alongK, alongK>>(
      "f16", "f16 f16 f32");
  tensorMatmul<
      void, K128<int8_t>,
      SM100_MMA_S8_2x1SM_TS<uint8_t, int8_t, int32_t, 128, 96, alongK, alongK>>(
      "i8", "u8 s8 s32");
}

void scaledMatmuls() {
  const std::string wide = "mxf8f6f4.block_scale";
  const std::string nvfp4 = "mxf4nvf4.block_scale.block16";
  using Bytes = K128<uint8_t>;
  tensorMatmul<Bytes, Bytes,
               SM100_MMA_MXF8F6F4_SS<E4m3, PaddedE2m1, float, Ue8m0, 128, 256,
                                     alongK, alongK>>(wide,
                                                      "e4m3 e2m1 f32 ue8m0");
  tensorMatmul<Bytes, Bytes,
               SM100_MMA_MXF8F6F4_SS<PaddedE2m3, PaddedE3m2, float, Ue8m0, 128,
                                     128, alongK, alongK>>(
      wide, "e2m3 e3m2 f32 ue8m0");
  tensorMatmul<K128<E2m1>, K128<E2m1>,
               SM100_MMA_MXF4_SS<E2m1, E2m1, float, Ue8m0, 128, 128, 32, alongK,
                                 alongK>>("mxf4.block_scale.block32",
                                          "e2m1 e2m1 f32 ue8m0");
  tensorMatmul<K128<E2m1>, K128<E2m1>,
               SM100_MMA_MXF4_SS<E2m1, E2m1, float, Ue8m0, 128, 128, 16, alongK,
                                 alongK>>(nvfp4, "e2m1 e2m1 f32 ue8m0");

  tensorMatmul<Bytes, Bytes,
               SM100_MMA_MXF8F6F4_2x1SM_SS<E5m2, E4m3, float, Ue8m0, 256, 256,
                                           alongK, alongK>>(
      wide, "e5m2 e4m3 f32 ue8m0");
  tensorMatmul<K128<E2m1>, K128<E2m1>,
               SM100_MMA_MXF4_2x1SM_SS<E2m1, E2m1, float, Ue4m3, 256, 128, 16,
                                       alongK, alongK>>(nvfp4,
                                                        "e2m1 e2m1 f32 ue4m3");
  tensorMatmul<K128<E2m1>, K128<E2m1>,
               SM100_MMA_MXF4_2x1SM_SS<E2m1, E2m1, float, Ue4m3, 128, 256, 16,
                                       alongK, alongK>>(nvfp4,
                                                        "e2m1 e2m1 f32 ue4m3");

  using namespace SM120::BLOCKSCALED;
  const std::string byBytes =
      "m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X";
  const std::string packed =
      "m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::";
  warpMatmul<SM120_16x8x32_TN_VS<E4m3, E5m2, float, Ue8m0, 32>>(
      byBytes, "e4m3 e5m2 f32 ue8m0");
  warpMatmul<SM120_16x8x32_TN_VS<E2m1, float_e3m2_t, float, Ue8m0, 32>>(
      byBytes, "e2m1 e3m2 f32 ue8m0");
  warpMatmul<SM120_16x8x64_TN_VS<E2m1, E2m1, float, Ue8m0, 32>>(
      packed + "2X", "e2m1 e2m1 f32 ue8m0");
  warpMatmul<SM120_16x8x64_TN_VS<E2m1, E2m1, float, Ue4m3, 16>>(
      packed + "4X", "e2m1 e2m1 f32 ue4m3");
}

/// The forms that Kiln's own pairs and block-scaled matmuls take most often.
void compiledMatmuls() {
  using namespace UMMA;
  tensorMatmul<K128<Brain>, K128<Brain>,
               SM100_MMA_F16BF16_2x1SM_SS<Brain, Brain, float, 256, 256, alongK,
                                          alongK>>("f16", "bf16 bf16 f32");
  tensorMatmul<Mn128<Half>, Layout_MN_SW32_Atom<Half>,
               SM100_MMA_F16BF16_2x1SM_SS<Half, Half, float, 256, 96, alongRows,
                                          alongRows>>("f16", "f16 f16 f32");
  tensorMatmul<K128<uint8_t>, K128<uint8_t>,
               SM100_MMA_MXF8F6F4_SS<E4m3, E5m2, float, Ue8m0, 128, 128, alongK,
                                     alongK>>("mxf8f6f4.block_scale.block32",
                                              "e4m3 e5m2 f32 ue8m0");
  tensorMatmul<K128<E2m1>, K128<E2m1>,
               SM100_MMA_MXF4_SS<E2m1, E2m1, float, Ue4m3, 128, 128, 16, alongK,
                                 alongK, ScaleIn::Neg>>(
      "mxf4nvf4.block_scale.block16", "-e2m1 e2m1 f32 ue4m3");
}

void moves() {
  tensorLoad<SM100_TMEM_LOAD_32dp32b4x>("32x32b.x4");
  tensorLoad<SM100_TMEM_LOAD_16dp64b4x>("16x64b.x4");
  tensorLoad<SM100_TMEM_LOAD_16dp128b4x>("16x128b.x4");
  tensorLoad<SM100_TMEM_LOAD_16dp256b4x>("16x256b.x4");
  tensorLoad<SM100_TMEM_LOAD_16dp32b4x>("16x32bx2.x4");
  tensorLoad<SM100_TMEM_LOAD_16dp256b2x_16b>("16x256b.x2.pack::16b");
  tensorLoad<SM100_TMEM_LOAD_16dp32b2x_16b>("16x32bx2.x2.pack::16b");
  tensorStore<SM100_TMEM_STORE_32dp32b2x_16b>("32x32b.x2.unpack::16b");
  tensorStore<SM100_TMEM_STORE_16dp64b8x>("16x64b.x8");
  tensorStore<SM100_TMEM_STORE_16dp128b2x_16b>("16x128b.x2.unpack::16b");
  tensorStore<SM100_TMEM_STORE_16dp256b1x>("16x256b.x1");
  tensorStore<SM100_TMEM_STORE_16dp32b8x>("16x32bx2.x8");

  tensorCopy<SM100_UTCCP_128dp256bit_1cta, 0>("cta_group::1.128x256b");
  tensorCopy<SM100_UTCCP_128dp128bit_2cta, 0>("cta_group::2.128x128b");
  tensorCopy<SM100_UTCCP_4x32dp128bit_2cta, 0>("cta_group::2.32x128b.warpx4");
  tensorCopy<SM100_UTCCP_2x64dp128bitlw0213_1cta, 0>(
      "cta_group::1.64x128b.warpx2::02_13");
  tensorCopy<SM100_UTCCP_2x64dp128bitlw0123_1cta, 0, 2>(
      "cta_group::1.64x128b.warpx2::01_23");
}

} // namespace

int main(int, char **arguments) {
  out.open(arguments[1]);
  plainMatmuls();
  scaledMatmuls();
  compiledMatmuls();
  moves();
}
