// Stream capture, and the calls that it forbids.

#include "Driver/Driver.h"

#include <set>

using namespace kiln::sim;

void kiln::sim::invalidate(Capture &capture, CUresult code,
                           const char *reason) {
  capture.invalidated = true;
  throw Refusal{code, reason};
}

CUstreamCaptureMode &Driver::threadCaptureMode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

void Driver::forbidDuringCapture() {
  if (threadCaptureMode() == CU_STREAM_CAPTURE_MODE_RELAXED)
    return;
  for (const std::shared_ptr<Capture> &capture : captures)
    if (capture->thread == std::this_thread::get_id()
            ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                  threadCaptureMode() == CU_STREAM_CAPTURE_MODE_GLOBAL)
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "the call is not allowed while a stream is capturing");
}

void Driver::endCapture(const std::shared_ptr<Capture> &capture) {
  for (const std::shared_ptr<Stream> &member :
       std::exchange(capture->streams, {})) {
    member->capture = nullptr;
    member->frontier.clear();
  }
  std::erase(captures, capture);
}

/// The capture that work on `stream` would implicitly depend on, or null.
static Capture *implicitCapture(const Driver &driver, const Stream &stream) {
  if (!stream.isLegacy())
    return nullptr;
  for (const std::shared_ptr<Capture> &capture : driver.captures)
    for (const std::shared_ptr<Stream> &other : capture->streams)
      if (other->context == stream.context && other->followsLegacy())
        return capture.get();
  return nullptr;
}

void Driver::checkLegacyUse(const Stream &stream) {
  if (Capture *capture = implicitCapture(*this, stream))
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
               "the legacy stream would depend on a capturing stream");
}

static CUstreamCaptureStatus statusOf(const Driver &driver,
                                      const Stream &stream) {
  require(!implicitCapture(driver, stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
          "the legacy stream would depend on a capturing stream");
  if (!stream.capture)
    return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

/// Whether the first stream of `capture` comes after the work of all others.
static bool isJoined(const Driver &driver, const Capture &capture) {
  std::set<CUgraphNode> reached;
  for (auto open = capture.streams.front()->frontier; !open.empty();) {
    CUgraphNode node = open.back();
    open.pop_back();
    if (reached.insert(node).second)
      std::ranges::copy(driver.nodes[node]->after, std::back_inserter(open));
  }
  for (const std::shared_ptr<Stream> &stream : capture.streams)
    for (CUgraphNode node : stream->frontier)
      if (!reached.contains(node))
        return false;
  return true;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call({__func__, handle}, [&](Driver &driver) {
    Stream &stream = driver.stream(handle);
    require(!stream.isLegacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the legacy stream cannot capture");
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE,
            "the stream is already capturing");
    stream.capture = std::make_shared<Capture>(
        Capture{++driver.lastId,
                driver.graphs.add(std::make_shared<Graph>()),
                mode,
                std::this_thread::get_id(),
                {stream.shared_from_this()}});
    driver.captures.push_back(stream.capture);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  return call({__func__, handle}, [&](Driver &driver) {
    Stream &stream = driver.stream(handle);
    output(graph) = nullptr;
    std::shared_ptr<Capture> capture = stream.capture;
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE,
            "the stream is not capturing");
    if (capture->streams.front().get() != &stream)
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                 "the capture began on another stream");
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
            "another thread began the capture");

    bool joined = isJoined(driver, *capture);
    driver.endCapture(capture);
    if (capture->invalidated || !joined)
      driver.destroyGraph(capture->graph);
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "an earlier error has invalidated the capture");
    require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
            "a stream that was forked has not been joined");
    *graph = capture->graph;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return call({__func__, stream}, [&](Driver &driver) {
    output(status) = statusOf(driver, driver.stream(stream));
  });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *status,
                                cuuint64_t *id, CUgraph *graph,
                                const CUgraphNode **dependencies,
                                const CUgraphEdgeData **edges, size_t *count) {
  return call({__func__, handle}, [&](Driver &driver) {
    Stream &stream = driver.stream(handle);
    if ((output(status) = statusOf(driver, stream)) !=
        CU_STREAM_CAPTURE_STATUS_ACTIVE)
      return;
    stream.frontierEdges.resize(stream.frontier.size());
    if (id)
      *id = stream.capture->id;
    if (graph)
      *graph = stream.capture->graph;
    if (dependencies)
      *dependencies = stream.frontier.data();
    if (edges)
      *edges = stream.frontierEdges.data();
    if (count)
      *count = stream.frontier.size();
  });
}

CUresult cuStreamUpdateCaptureDependencies(CUstream handle,
                                           CUgraphNode *dependencies,
                                           const CUgraphEdgeData *,
                                           size_t count, unsigned flags) {
  return call({__func__, handle}, [&](Driver &driver) {
    Stream &stream = driver.stream(handle);
    require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE,
            "the stream is not capturing");
    require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES &&
                (dependencies || !count),
            CUDA_ERROR_INVALID_VALUE, "unknown flags, or a null list");
    std::vector<CUgraphNode> frontier;
    if (flags == CU_STREAM_ADD_CAPTURE_DEPENDENCIES)
      frontier = stream.frontier;
    for (size_t index = 0; index < count; ++index) {
      require(std::ranges::count(driver.graphs[stream.capture->graph]->nodes,
                                 driver.nodes[dependencies[index]]),
              CUDA_ERROR_INVALID_VALUE, "the node is of another graph");
      if (!std::ranges::count(frontier, dependencies[index]))
        frontier.push_back(dependencies[index]);
    }
    stream.frontier = std::move(frontier);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  return call({__func__}, [&](Driver &) {
    std::swap(output(mode), Driver::threadCaptureMode());
  });
}
