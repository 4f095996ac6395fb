// The laws of layouts, on worked cases and on seeded random ones.

#include "kiln/Layout/Fragments.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

using namespace kiln::layout;
using llvm::ArrayRef;

namespace {

Coordinates elementOf(const Layout &layout, int64_t thread, int64_t index) {
  Coordinates element = layout.getThreadOffset(thread);
  for (auto [sum, more] : llvm::zip(element, layout.getRegisterOffset(index)))
    sum += more;
  return element;
}

int64_t linear(ArrayRef<int64_t> element, ArrayRef<int64_t> shape) {
  int64_t index = 0;
  for (auto [coordinate, size] : llvm::zip(element, shape)) {
    if (coordinate >= size)
      return -1;
    index = index * size + coordinate;
  }
  return index;
}

/// Calls `check` on coalesced layouts of random shapes.
void forRandomLayouts(
    llvm::function_ref<void(const Layout &, ArrayRef<int64_t>)> check) {
  std::mt19937 random(7); // NOLINT: the same cases on every run
  auto pick = [&](ArrayRef<int64_t> from) {
    return from[random() % from.size()];
  };
  for (int round = 0; round < 300; ++round) {
    Coordinates shape(pick({1, 2, 2, 3}));
    for (int64_t &size : shape)
      size = shape.size() == 3 ? pick({1, 2, 3, 8, 12})
                               : pick({1, 3, 8, 24, 64, 96, 100});
    check(Layout::coalesced(shape, kWarpSize * pick({1, 3, 4, 12}),
                            pick({1, 4, 8})),
          shape);
  }
}

TEST(Layout, PlacesTheSumAsThePtxManualDoes) {
  Layout sum = accumulatorLayout(16, 8, {});
  for (int64_t lane = 0; lane < kWarpSize; ++lane)
    for (int64_t i = 0; i < 4; ++i)
      EXPECT_EQ(elementOf(sum, lane, i),
                (Coordinates{lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}));
}

TEST(Layout, ASumIsTheNextLeftOperandOfSixteenBits) {
  Layout sum = accumulatorLayout(128, 176, {.warpsPerUnit = 4, .rows = 2});
  EXPECT_EQ(sum.countRegisters(), 88);
  EXPECT_EQ(lhsLayout(sum, 176, 16), sum);
  EXPECT_NE(lhsLayout(sum, 192, 8).getThreads(), sum.getThreads());
}

TEST(Layout, SplitsWideSumsEvenlyBetweenInstructions) {
  EXPECT_EQ(warpgroupColumns(accumulatorLayout(64, 192, {4})), 192);
  EXPECT_EQ(warpgroupColumns(accumulatorLayout(64, 384, {4})), 192);
  EXPECT_EQ(warpgroupColumns(accumulatorLayout(64, 256, {4, 1, 2})), 128);
}

TEST(Layout, CoversEveryElementEquallyOften) {
  forRandomLayouts([](const Layout &layout, ArrayRef<int64_t> shape) {
    ASSERT_TRUE(layout.isValid());
    std::map<int64_t, int> holders;
    for (int64_t thread = 0; thread < layout.countThreads(); ++thread)
      for (int64_t i = 0; i < layout.countRegisters(); ++i)
        ++holders[linear(elementOf(layout, thread, i), shape)];
    holders.erase(-1);
    ASSERT_EQ(std::ssize(holders), llvm::product_of(shape));
    EXPECT_TRUE(llvm::all_equal(llvm::make_second_range(holders)));
  });
}

TEST(Layout, FindsEachRegisterByItsOffset) {
  forRandomLayouts([](const Layout &layout, ArrayRef<int64_t>) {
    for (int64_t i = 0; i < layout.countRegisters(); ++i)
      EXPECT_EQ(layout.findRegister(layout.getRegisterOffset(i)), i);
    Coordinates beyond(layout.getRank(), 0);
    beyond[0] = layout.getExtent(0);
    EXPECT_FALSE(layout.findRegister(beyond));
  });
}

TEST(Layout, ReducingCommutesWithTransposing) {
  forRandomLayouts([](const Layout &layout, ArrayRef<int64_t>) {
    if (layout.getRank() != 2)
      return;
    EXPECT_EQ(layout.permute({1, 0}).permute({1, 0}), layout);
    EXPECT_EQ(layout.permute({1, 0}).drop(0), layout.drop(1));
    EXPECT_TRUE(layout.drop(0).isValid());
  });
}

TEST(Layout, ReshapingMovesNoElement) {
  int reshaped = 0;
  forRandomLayouts([&](const Layout &layout, ArrayRef<int64_t> shape) {
    int64_t lanes = llvm::product_of(shape),
            columns = std::gcd<int64_t>(lanes, 6);
    for (const Coordinates &to :
         {Coordinates{lanes}, Coordinates{lanes / columns, 1, columns}}) {
      std::optional<Layout> after = layout.reshape(shape, to);
      if (!after)
        continue;
      ++reshaped;
      EXPECT_EQ(after->reshape(to, shape), layout);
      for (int64_t thread = 0; thread < layout.countThreads(); thread += 5)
        for (int64_t i = 0; i < layout.countRegisters(); ++i)
          ASSERT_EQ(linear(elementOf(*after, thread, i), to),
                    linear(elementOf(layout, thread, i), shape));
    }
  });
  EXPECT_GT(reshaped, 100);
}

TEST(Layout, RejectsGapsAndOverlaps) {
  EXPECT_TRUE(Layout(1, {{0, 2, 1}}, {{0, 32, 2}}).isValid());
  EXPECT_FALSE(Layout(1, {{0, 2, 1}}, {{0, 32, 4}}).isValid());
  EXPECT_FALSE(Layout(1, {{0, 2, 1}}, {{0, 32, 1}}).isValid());
  EXPECT_FALSE(Layout(1, {}, {{0, 24, 1}}).isValid());
}

TEST(Layout, DerivesMatrixMoves) {
  Layout sum = accumulatorLayout(64, 64, {.rows = 2, .columns = 2});
  auto transposed = [](const Layout &layout,
                       int64_t bits) -> std::optional<bool> {
    std::optional<MatrixMove> move = findMatrixMove(layout, bits);
    return move ? std::optional(move->transposed) : std::nullopt;
  };
  EXPECT_EQ(transposed(lhsLayout(sum, 32, 16), 16), false);
  EXPECT_EQ(transposed(rhsLayout(sum, 32, 16), 16), true);
  EXPECT_EQ(transposed(rhsLayout(sum, 32, 8).permute({1, 0}), 8), false);
  EXPECT_EQ(transposed(rhsLayout(sum, 32, 8), 8), std::nullopt);
  EXPECT_EQ(transposed(Layout::coalesced({64, 64}, 128, 8), 16), std::nullopt);
}

} // namespace
