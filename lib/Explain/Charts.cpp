// Draws a call against its device: the grid on the SMs, and the roofline.

#include "Phrases.h"
#include "Pictures.h"

#include "kiln/Support/Text.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using llvm::formatv;

namespace kiln::explain {

std::string drawGrid(const Grid &grid, const target::Target &target) {
  constexpr int64_t kMostWaves = 8, kRow = 16, kMargin = 90;
  int64_t multiprocessors = *target.device->smCount,
          iterations = grid.iterations.value_or(grid.blocks);
  int64_t waves = llvm::divideCeilSigned(iterations, grid.resident),
          rows = std::min(waves, kMostWaves);
  int64_t blocksPerSm = llvm::divideCeilSigned(grid.resident, multiprocessors);
  double width = (1000.0 - kMargin) / static_cast<double>(multiprocessors);
  std::string shapes;
  for (int64_t row = 0; row < rows; ++row) {
    // The last row is the last wave, however many are left out before it.
    int64_t wave = row == rows - 1 ? waves - 1 : row;
    int64_t running =
        std::min(grid.resident, iterations - (wave * grid.resident));
    shapes += formatv("<text y={0}>{1}wave {2}</text>", (row * kRow) + 11,
                      wave == row ? "" : "&hellip; ", wave + 1);
    for (int64_t sm = 0; sm < multiprocessors; ++sm) {
      int64_t blocks = (running / multiprocessors) +
                       (sm < running % multiprocessors ? 1 : 0);
      double x = kMargin + (static_cast<double>(sm) * width),
             height = (kRow - 2.0) * static_cast<double>(blocks) /
                      static_cast<double>(blocksPerSm);
      if (blocks < blocksPerSm)
        shapes += formatv(
            "<rect class=idle x={0:f1} y={1} width={2:f1} height={3} />", x,
            row * kRow, width * 0.8, kRow - 2);
      if (blocks > 0)
        shapes += formatv(
            "<rect class=busy x={0:f1} y={1:f1} width={2:f1} height={3:f1} />",
            x, static_cast<double>((row + 1) * kRow - 2) - height, width * 0.8,
            height);
    }
  }
  return formatv("<figure><figcaption><code>{0}</code>: {1}</figcaption><svg "
                 "class=wide viewBox='0 0 1000 {2}'>{3}</svg>"
                 "<small>Each column is an SM, which holds {4}. Grey is "
                 "idle.</small></figure>\n",
                 escaped(grid.kernel), escaped(describeGrid(grid, target)),
                 rows * kRow, shapes, counted(blocksPerSm, "block"));
}

namespace {

/// Logarithmic axes: operations for each byte across, and their rate upwards.
struct Axes {
  static constexpr double kLeft = 90, kRight = 690, kTop = 20, kBottom = 250;
  /// Powers of ten.
  int firstX, lastX, firstY, lastY;

  double x(double intensity) const {
    return std::lerp(kLeft, kRight,
                     (std::log10(intensity) - firstX) / (lastX - firstX));
  }
  double y(double rate) const {
    return std::lerp(kBottom, kTop,
                     (std::log10(rate) - firstY) / (lastY - firstY));
  }
};

} // namespace

static std::string rateOf(double operationsPerSecond) {
  return scaled(operationsPerSecond,
                {"op/s", "kop/s", "Mop/s", "Gop/s", "Top/s", "Pop/s"});
}

static std::string drawAxes(const Axes &axes) {
  std::string shapes;
  for (int power = axes.firstX; power <= axes.lastX; ++power)
    shapes += formatv("<path class=rule d='M{0:f1} {1}V{2}' /><text class=cell "
                      "x={0:f1} y={3}>{4}</text>",
                      axes.x(std::pow(10, power)), Axes::kTop, Axes::kBottom,
                      Axes::kBottom + 16, decimal(std::pow(10, power)));
  for (int power = axes.firstY; power <= axes.lastY; ++power)
    shapes += formatv("<path class=rule d='M{1} {0:f1}H{2}' /><text "
                      "text-anchor=end x={3} y={0:f1} dy=4>{4}</text>",
                      axes.y(std::pow(10, power)), Axes::kLeft, Axes::kRight,
                      Axes::kLeft - 6, rateOf(std::pow(10, power)));
  return shapes + "<text class=cell x=390 y=286>matmul operations for each "
                  "byte of memory traffic</text>";
}

std::string drawRoofline(const std::optional<Work> &work,
                         const target::Target &target) {
  if (!target.device || !target.device->globalMemory.bytesPerSecond)
    return "";
  double bandwidth = *target.device->globalMemory.bytesPerSecond,
         operations = 0, peak = 0;
  if (work && !work->refusal && work->bytes > 0)
    for (const auto &[type, count] : work->operations)
      operations += count;
  // With several types, the roof is the rate of their mixture.
  if (auto rate = target.device->peakRates.find("bf16");
      operations == 0 && rate != target.device->peakRates.end())
    peak = rate->second;
  else if (std::optional<double> seconds =
               operations > 0 ? leastTime(*work, target).products
                              : std::nullopt)
    peak = operations / *seconds;
  if (peak == 0)
    return "";

  double ridge = peak / bandwidth,
         intensity = operations > 0 ? operations / work->bytes : 1;
  int firstX = std::min(0, static_cast<int>(std::floor(std::log10(intensity))));
  Axes axes{firstX,
            static_cast<int>(std::log10(std::max(ridge, intensity))) + 2,
            static_cast<int>(std::floor(std::log10(bandwidth))) + firstX,
            static_cast<int>(std::log10(peak * 2)) + 1};
  std::string shapes = drawAxes(axes);
  shapes += formatv("<path class=roof d='M{0} {1:f1}L{2:f1} {3:f1}H{4}' "
                    "/><text text-anchor=end x={4} y={3:f1} dy=-8>{5}</text>",
                    Axes::kLeft, axes.y(bandwidth * std::pow(10, firstX)),
                    axes.x(ridge), axes.y(peak), Axes::kRight, rateOf(peak));
  std::string caption = formatv(
      "The roofline of {0}, whose memory moves {1}. ", escaped(target.name()),
      scaled(bandwidth, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"}));
  if (operations > 0) {
    shapes += formatv("<circle class=busy cx={0:f1} cy={1:f1} r=6 /><text "
                      "x={0:f1} y={1:f1} dx=6 dy=20>this call, at best</text>",
                      axes.x(intensity),
                      axes.y(std::min(peak, bandwidth * intensity)));
    caption += formatv("This call does {0:f1} operations for each byte, and "
                       "memory is the bound below {1:f0}.",
                       intensity, ridge);
  } else {
    caption += work ? "No matmul was counted in this call, so it lies off the "
                      "left edge."
                    : "Give every size to see where a call lies.";
  }
  return formatv("<figure><figcaption>{0}</figcaption><svg width=720 "
                 "height=295>{1}</svg></figure>\n",
                 caption, shapes);
}

} // namespace kiln::explain
