// Graphs, and the executables made from them.
#include <algorithm>
#include <cstdio>

#include "state.h"

namespace emulator {

Table<Graph> graphs{"graphs"};

namespace {

struct Executable {
  int device;
  std::vector<Node> nodes;
  cuuint64_t flags;
  std::shared_ptr<Mark> last_launch;
};

Table<Executable> executables{"executables"};

CUgraphNode handle_of(const Node& node) { return reinterpret_cast<CUgraphNode>(node.handle); }

auto find_node(const Graph& graph, CUgraphNode handle) {
  return std::find_if(graph.nodes.begin(), graph.nodes.end(),
                      [&](const Node& node) { return handle_of(node) == handle; });
}

CUgraphNode add_node(Graph& graph, Node node, const CUgraphNode* after, size_t after_count) {
  for (size_t i = 0; i < after_count; i++) {
    auto found = find_node(graph, after[i]);
    require(found != graph.nodes.end() && node.after.insert(found - graph.nodes.begin()).second,
            CUDA_ERROR_INVALID_VALUE, "a dependency is repeated, or not of this graph");
  }
  return handle_of(graph.nodes.emplace_back(std::move(node)));
}

bool suits_device_launch(const std::vector<Node>& nodes) {
  return !nodes.empty() && std::all_of(nodes.begin(), nodes.end(), [](const Node& node) {
    return node.child ? suits_device_launch(node.child->nodes) : node.type <= CU_GRAPH_NODE_TYPE_MEMSET;
  });
}

CUgraphExecUpdateResult compare(const std::vector<Node>& old_nodes, const std::vector<Node>& new_nodes) {
  if (old_nodes.size() != new_nodes.size()) return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  for (size_t i = 0; i < old_nodes.size(); i++) {
    const Node &before = old_nodes[i], &now = new_nodes[i];
    if (before.after != now.after) return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (before.type != now.type) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    auto inner = now.child ? compare(before.child->nodes, now.child->nodes) : CU_GRAPH_EXEC_UPDATE_SUCCESS;
    if (inner != CU_GRAPH_EXEC_UPDATE_SUCCESS) return inner;
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

Stream& stream_outside_capture(CUstream handle) {
  Stream& stream = streams[handle];
  if (stream.capture) {
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph in a stream in capture");
  }
  return stream;
}

}  // namespace

EXPORTED CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  return call(__func__, Needs::CONTEXT, [&] { graphs.add(graph); });
}

EXPORTED CUresult cuGraphDestroy(CUgraph graph) {
  return call(__func__, Needs::RELEASE, [&] { graphs.remove(graph); });
}

EXPORTED CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t after_count) {
  return call(__func__, Needs::CONTEXT, [&] {
    *node = add_node(graphs[graph], {CU_GRAPH_NODE_TYPE_EMPTY, "EMPTY"}, after, after_count);
  });
}

EXPORTED CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                           size_t after_count, CUgraph child) {
  return call(__func__, Needs::CONTEXT, [&] {
    Node copy{CU_GRAPH_NODE_TYPE_GRAPH, "GRAPH", nullptr, nullptr, std::make_shared<Graph>(graphs[child])};
    *node = add_node(graphs[graph], copy, after, after_count);
  });
}

EXPORTED CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* handles, size_t* size) {
  return call(__func__, Needs::CONTEXT, [&] {
    const std::vector<Node>& nodes = graphs[graph].nodes;
    require(!handles || *size > 0, CUDA_ERROR_INVALID_VALUE, "an array with no room");
    *size = handles ? std::min(*size, nodes.size()) : nodes.size();
    if (handles) std::transform(nodes.begin(), nodes.begin() + *size, handles, handle_of);
  });
}

EXPORTED CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to,
                                     CUgraphEdgeData* data, size_t* size) {
  return call(__func__, Needs::CONTEXT, [&] {
    const std::vector<Node>& nodes = graphs[graph].nodes;
    size_t edges = 0;
    for (const Node& node : nodes) {
      for (size_t earlier : node.after) {
        if (from && edges == *size) return;
        if (from) from[edges] = handle_of(nodes[earlier]);
        if (to) to[edges] = handle_of(node);
        if (data) data[edges] = {};
        edges++;
      }
    }
    *size = edges;
  });
}

EXPORTED CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return call(__func__, Needs::CONTEXT, [&] {
    for (const auto& [handle, graph] : graphs.objects) {
      auto found = find_node(*graph, node);
      if (found == graph->nodes.end()) continue;
      *type = found->type;
      return;
    }
    throw Refusal{CUDA_ERROR_INVALID_VALUE, "not a node of a live graph"};
  });
}

EXPORTED CUresult cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned) {
  return call(__func__, Needs::CONTEXT, [&] {
    const std::vector<Node>& nodes = graphs[graph].nodes;
    FILE* file = std::fopen(path, "w");
    require(file != nullptr, CUDA_ERROR_OPERATING_SYSTEM, "cannot write the file");
    std::fputs("digraph dot {\n", file);
    for (size_t i = 0; i < nodes.size(); i++) {
      std::fprintf(file, "node_%zu [label=\"%s\"];\n", i, nodes[i].label.c_str());
      for (size_t earlier : nodes[i].after) std::fprintf(file, "node_%zu -> node_%zu;\n", earlier, i);
    }
    std::fputs("}\n", file);
    std::fclose(file);
  });
}

EXPORTED CUresult cuGraphInstantiateWithParams(CUgraphExec* handle, CUgraph graph,
                                               CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  return call(__func__, Needs::CONTEXT, [&] {
    const std::vector<Node>& nodes = graphs[graph].nodes;
    cuuint64_t flags = parameters->flags;
    parameters->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    require(flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, CUDA_ERROR_INVALID_VALUE, "an unknown flag");
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) stream_outside_capture(parameters->hUploadStream);
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) {
      require(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH), CUDA_ERROR_INVALID_VALUE,
              "device launch cannot go with auto-free");
      parameters->result_out = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
      require(suits_device_launch(nodes), CUDA_ERROR_INVALID_VALUE, "a device cannot launch such nodes");
    }
    Executable& executable = executables.add(handle);
    executable.nodes = nodes;
    executable.flags = flags & ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
    parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
  });
}

EXPORTED CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t* flags) {
  return call(__func__, Needs::CONTEXT, [&] { *flags = executables[executable].flags; });
}

EXPORTED CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) {
  return call(__func__, Needs::CONTEXT,
              [&] { wait_for(stream_outside_capture(stream), executables[executable].last_launch); });
}

EXPORTED CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return call(__func__, Needs::CONTEXT, [&] {
    Executable& executable = executables[handle];
    Stream& stream = stream_outside_capture(stream_handle);
    wait_for(stream, executable.last_launch);
    for (const Node& node : executable.nodes) submit(stream, node);
    executable.last_launch = add_mark(stream);
  });
}

EXPORTED CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  return call(__func__, Needs::CONTEXT, [&] {
    Executable& executable = executables[handle];
    *info = {compare(executable.nodes, graphs[graph].nodes), nullptr, nullptr};
    require(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
            "the graphs differ in form");
    executable.nodes = graphs[graph].nodes;
  });
}

EXPORTED CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call(__func__, Needs::RELEASE, [&] { executables.remove(executable); });
}

}  // namespace emulator
