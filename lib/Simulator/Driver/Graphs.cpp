// The driver's calls that inspect and replay captured graphs.

#include "Driver/Driver.h"

using namespace kiln::sim;

void Driver::destroyGraph(CUgraph graph) {
  for (const std::shared_ptr<Node> &node : graphs[graph]->nodes)
    nodes.remove(node->handle);
  graphs.remove(graph);
}

/// Fills the caller's array as far as it goes, or with none just counts.
template <typename T>
static size_t copyOut(const std::vector<T> &items, T *array, size_t room) {
  if (!array)
    return items.size();
  for (size_t index = 0; index < room; ++index)
    array[index] = index < items.size() ? items[index] : T{};
  return std::min(room, items.size());
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call({__func__}, [&](Driver &driver) {
    require(!std::ranges::count(driver.captures, graph, &Capture::graph),
            CUDA_ERROR_ILLEGAL_STATE, "the graph is being captured");
    driver.destroyGraph(graph);
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  return call({__func__}, [&](Driver &driver) {
    std::vector<CUgraphNode> all;
    for (const std::shared_ptr<Node> &node : driver.graphs[graph]->nodes)
      all.push_back(node->handle);
    *count = copyOut(all, nodes, output(count));
  });
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  return call({__func__}, [&](Driver &driver) {
    std::vector<CUgraphNode> roots;
    for (const std::shared_ptr<Node> &node : driver.graphs[graph]->nodes)
      if (node->after.empty())
        roots.push_back(node->handle);
    *count = copyOut(roots, nodes, output(count));
  });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                         CUgraphEdgeData *data, size_t *count) {
  return call({__func__}, [&](Driver &driver) {
    std::vector<CUgraphNode> sources;
    std::vector<CUgraphNode> targets;
    for (const std::shared_ptr<Node> &node : driver.graphs[graph]->nodes) {
      sources.insert(sources.end(), node->after.begin(), node->after.end());
      targets.resize(sources.size(), node->handle);
    }
    copyOut({}, data, output(count));
    copyOut(targets, to, *count);
    *count = copyOut(sources, from, *count);
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  return call({__func__}, [&](Driver &driver) {
    output(type) = driver.nodes[node]->work.type;
  });
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph,
                            unsigned long long) {
  return call({__func__}, [&](Driver &driver) {
    CUgraphExec &made = output(executable);
    made = driver.executables.add(std::make_shared<ExecutableGraph>(
        ExecutableGraph{*driver.graphs[graph], nullptr}));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call({__func__},
              [&](Driver &driver) { driver.executables.remove(executable); });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream on) {
  return call({__func__, on}, [&](Driver &driver) {
    ExecutableGraph &executable = *driver.executables[handle];
    Stream &stream = driver.stream(on);
    if (stream.capture)
      invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "a graph's launch cannot be captured");
    TaskPtr start = driver.enqueue(stream, {}, {executable.lastReplay});
    std::map<CUgraphNode, TaskPtr> tasks;
    std::vector<TaskPtr> all;
    for (const std::shared_ptr<Node> &node : executable.graph.nodes) {
      std::vector<TaskPtr> after = {start};
      for (CUgraphNode before : node->after)
        after.push_back(tasks[before]);
      all.push_back(tasks[node->handle] =
                        driver.newTask(stream, node->work, after));
    }
    executable.lastReplay = driver.enqueue(stream, {}, all);
  });
}
