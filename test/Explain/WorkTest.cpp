// Tests of the work that an entry is found to do, against closed forms.

#include "kiln/Explain/Work.h"
#include "kiln/Explain/Plan.h"
#include "kiln/Frontend/Frontend.h"

#include "llvm/Support/SourceMgr.h"

#include <gtest/gtest.h>

using namespace kiln;
using namespace kiln::explain;

static Work workOf(const std::string &source, const Values &values) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  unsigned buffer = sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(source, "test.kiln"), {});
  frontend::Program program = frontend::compile(sources, buffer, context);
  if (!program) {
    ADD_FAILURE() << "this does not compile: " << source;
    return {};
  }
  return countWork(*program.module->getOps<mlir::func::FuncOp>().begin(),
                   values);
}

static const char *const kMatmul = R"(
def f[M, N, K](a: e4m3[M, K], b: bf16[N, K], c: out[f32[M, N]]):
    assert K != 7, "not seven"
    for m, n in parallel(tiles(M, 128), tiles(N, 96)):
        acc = zeros([m, n])
        for k in tiles(K, 64):
            acc += a[m, k] @ b[n, k].T
        c[m, n] = acc
)";

TEST(Work, MatmulIsExactAtRaggedSizes) {
  for (auto [m, n, k] :
       std::vector<std::array<int64_t, 3>>{{1, 1, 1},
                                           {129, 97, 65},
                                           {1000, 3000, 777},
                                           {1 << 16, 1 << 16, 4097}}) {
    Work work = workOf(kMatmul, {{"M", m}, {"N", n}, {"K", k}});
    EXPECT_EQ(work.operations["bf16"], 2 * m * n * k);
    EXPECT_EQ(work.bytes, (m * k) + (2 * n * k) + (4 * m * n));
    EXPECT_TRUE(work.complete);
  }
}

TEST(Work, OnlyWhatIsTouchedCounts) {
  EXPECT_EQ(workOf(kMatmul, {{"M", 0}, {"N", 64}, {"K", 64}}).bytes, 0);
  Work noSteps = workOf(kMatmul, {{"M", 3}, {"N", 5}, {"K", 0}});
  EXPECT_EQ(noSteps.bytes, 60);
  EXPECT_TRUE(noSteps.operations.empty());
}

TEST(Work, ReportsAFailedAssert) {
  EXPECT_EQ(workOf(kMatmul, {{"M", 1}, {"N", 1}, {"K", 7}}).refusal,
            "not seven");
}

TEST(Work, FollowsTriangularLoopsThroughValues) {
  Work work = workOf(R"(
def f[S](q: f16[S, 64], o: out[f32[S, 64]]):
    for m in parallel(tiles(S, 128)):
        acc = zeros([m, 64])
        for n in tiles(m.stop, 128):
            scores = q[m, :] @ q[n, :].T
            acc += exp(scores - scores.max(1)[:, None]).to(f16) @ q[n, :]
        o[m, :] = acc
)",
                     {{"S", 128 * 100 + 5}});
  int64_t pairs = (int64_t{128} * 128 * 5050) + (int64_t{5} * 12805);
  EXPECT_EQ(work.operations["f16"], 2 * 2 * 64 * pairs);
}

TEST(Work, LeavesOutWhatDependsOnData) {
  Work work = workOf(R"(
def f[N](stop: i32[1], x: inout[f32[N]]):
    for i in parallel(1):
        for k in tiles(stop[0], 64):
            x[k] = x[k] + 1
)",
                     {{"N", 1000}});
  EXPECT_FALSE(work.complete);
  EXPECT_EQ(work.bytes, 4);
}

TEST(Work, LeastTimeUsesTheRateThatTheTargetCanReach) {
  target::Catalog catalog = *target::Catalog::load();
  Work work{.operations = {{"fp8", 1e12}}, .bytes = 1e9};
  LeastTime onHopper = leastTime(work, *catalog.find("H200"));
  EXPECT_DOUBLE_EQ(onHopper.products.value_or(0), 1 / 1978.9);
  EXPECT_DOUBLE_EQ(onHopper.memory.value_or(0), 1 / 4800.0);
  EXPECT_DOUBLE_EQ(leastTime(work, *catalog.find("A100")).products.value_or(0),
                   1 / 312.0);
  target::Target blackwell = *catalog.find("B200");
  EXPECT_DOUBLE_EQ(leastTime(work, blackwell).products.value_or(0), 1 / 2250.0);
  blackwell.architecture = catalog.find("sm_100a")->architecture;
  EXPECT_DOUBLE_EQ(leastTime(work, blackwell).products.value_or(0), 1 / 4500.0);
  EXPECT_FALSE(leastTime(work, *catalog.find("GB10")).products);
}

TEST(Work, ScaledOperandsCountAtTheRateOfTheirInstruction) {
  Work work = workOf(R"(
def f(a: e4m3[100, 100000], s: e8m0[100, 3125], c: out[f32[100, 100]]):
    for k in parallel(tiles(100000, 32)):
        x = scaled(a[:, k], s[:, k // 32])
        atomic_add(c[:, :], x @ x.T)
)",
                     {});
  EXPECT_EQ(work.operations["scaled fp8"], 2e9);
  target::Catalog catalog = *target::Catalog::load();
  auto rateOn = [&](const char *device, const char *architecture) {
    target::Target target = *catalog.find(device);
    target.architecture = catalog.find(architecture)->architecture;
    return 2e-3 / leastTime(work, target).products.value_or(1);
  };
  EXPECT_DOUBLE_EQ(rateOn("B200", "sm_100"), 2250);
  EXPECT_DOUBLE_EQ(rateOn("B200", "sm_100a"), 4500);
  EXPECT_DOUBLE_EQ(rateOn("RTX 5090", "sm_120a"), 838);
}

TEST(Occupancy, NamesWhatLimitsIt) {
  target::Catalog catalog = *target::Catalog::load();
  const target::Limits &limits = catalog.find("sm_80")->architecture->limits;
  KernelPlan kernel;
  kernel.threads = 128;
  kernel.registers = 65;
  // 72 registers are handed out, so each scheduler holds seven warps.
  EXPECT_EQ(occupancyOf(kernel, limits).blocksPerSm, 7);
  kernel.sharedBytes = 82 * 1024;
  target::Occupancy occupancy = occupancyOf(kernel, limits);
  EXPECT_EQ(occupancy.blocksPerSm, 1);
  EXPECT_EQ(occupancy.limitedBy, std::vector<std::string>{"shared memory"});
}
