// Resolves the driver's handles, and frees what a context owns.

#include "Driver/Driver.h"

namespace kiln::sim {

Device &Driver::device(CUdevice ordinal) {
  require(ordinal >= 0 && size_t(ordinal) < devices.size(),
          CUDA_ERROR_INVALID_DEVICE, "there is no such device");
  return devices[ordinal];
}

std::vector<CUcontext> &Driver::contextStack() {
  // A vector of its own would be destroyed before the main thread's atexit
  // handlers, which may still call the driver.
  static auto &stacks = *new std::map<uint64_t, std::vector<CUcontext>>;
  thread_local uint64_t thread = 0;
  if (thread == 0)
    thread = stacks.size() + 1;
  return stacks[thread];
}

const std::shared_ptr<Context> &Driver::anyContext() {
  require(!contextStack().empty(), CUDA_ERROR_INVALID_CONTEXT,
          "the thread has no current context");
  auto found = contexts.objects.find(contextStack().back());
  require(found != contexts.objects.end() && found->second->active,
          CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context is destroyed");
  return found->second;
}

void checkHealthy(const Context &context) {
  if (context.fault)
    throw Refusal{context.fault, ""};
}

const std::shared_ptr<Context> &Driver::context() {
  checkHealthy(*anyContext());
  return anyContext();
}

std::shared_ptr<Stream> Driver::newStream(std::shared_ptr<Context> owner) {
  auto made = std::make_shared<Stream>();
  made->context = std::move(owner);
  made->id = ++lastId;
  return made;
}

Stream &Driver::stream(CUstream handle) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    checkHealthy(*streams[handle]->context);
    return *streams[handle];
  }
  const std::shared_ptr<Context> &owner = context();
  std::shared_ptr<Stream> &builtIn =
      handle == CU_STREAM_PER_THREAD
          ? owner->threadStreams[std::this_thread::get_id()]
          : owner->legacyStream;
  if (!builtIn)
    builtIn = newStream(owner);
  return *builtIn;
}

void Driver::releaseBuffer(uint64_t address) {
  auto node = buffers.extract(address);
  if (!node)
    return;
  node.mapped().context->device->allocatedBytes -= node.mapped().deviceBytes;
  memory.release(address);
}

void Driver::clear(const std::shared_ptr<Context> &context) {
  finish(tasksOf(context));
  auto owned = [&](const auto &entry) {
    return entry.second->context == context;
  };
  std::erase_if(streams.objects, owned);
  std::erase_if(events.objects, owned);
  std::erase_if(modules.objects, owned);
  std::erase_if(functions.objects, owned);
  for (const std::shared_ptr<Capture> &capture : std::vector(captures)) {
    if (capture->streams.front()->context != context)
      continue;
    endCapture(capture);
    destroyGraph(capture->graph);
  }
  for (auto next = buffers.begin(); next != buffers.end();)
    if (auto buffer = next++; buffer->second.context == context)
      releaseBuffer(buffer->first);
  context->legacyStream = nullptr;
  context->orphans.clear();
  context->threadStreams.clear();
  context->fault = CUDA_SUCCESS;
}

} // namespace kiln::sim
