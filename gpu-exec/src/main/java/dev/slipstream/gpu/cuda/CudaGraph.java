package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.driver.DriverApi.check;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.cuda.driver.DriverStructLayouts;
import dev.slipstream.natives.CloseableNativeMemory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Work and its order. It keeps the addresses it captured, and is not safe for threads to share. */
public final class CudaGraph extends CudaResource {
  /** A node, valid as long as its graph. */
  public record Node(long handle, GraphNodeType type) {}

  /** {@code to} runs after {@code from}. */
  public record Edge(Node from, Node to) {}

  CudaGraph(CudaContext context, long handle) {
    super(context, handle, "cuGraphDestroy", DriverApi::cuGraphDestroy);
  }

  public List<Node> nodes() {
    long[] count = new long[1];
    check(DriverApi.cuGraphGetNodes(enter(), null, count), "cuGraphGetNodes", "count nodes");
    long[] nodes = new long[Math.toIntExact(count[0])];
    if (nodes.length > 0) {
      check(DriverApi.cuGraphGetNodes(handle(), nodes, count), "cuGraphGetNodes", "list nodes");
    }
    return Arrays.stream(nodes).mapToObj(CudaGraph::node).toList();
  }

  public List<Edge> edges() {
    long[] count = new long[1];
    check(
        DriverApi.cuGraphGetEdgesV2(enter(), null, null, null, count),
        "cuGraphGetEdges",
        "count edges");
    long[] from = new long[Math.toIntExact(count[0])];
    long[] to = new long[from.length];
    if (from.length > 0) {
      // Without room for their data, the driver refuses to list edges that have some.
      byte[] data = new byte[from.length * DriverStructLayouts.EDGE_DATA_BYTES];
      check(
          DriverApi.cuGraphGetEdgesV2(handle(), from, to, data, count),
          "cuGraphGetEdges",
          "list edges");
    }
    return IntStream.range(0, from.length)
        .mapToObj(i -> new Edge(node(from[i]), node(to[i])))
        .toList();
  }

  private static Node node(long handle) {
    int[] type = new int[1];
    check(DriverApi.cuGraphNodeGetType(handle, type), "cuGraphNodeGetType", "read a node's type");
    return new Node(handle, GraphNodeType.of(type[0]));
  }

  /** Adds a node that only joins others. */
  public Node addEmpty(List<Node> after) {
    long[] node = new long[1];
    int status = DriverApi.cuGraphAddEmptyNode(node, enter(), ownHandles(after), after.size());
    check(status, "cuGraphAddEmptyNode", "add an empty node");
    return node(node[0]);
  }

  /** Adds a copy of another graph as one node. */
  public Node addChild(CudaGraph child, List<Node> after) {
    long[] node = new long[1];
    int status =
        DriverApi.cuGraphAddChildGraphNode(
            node, enter(), ownHandles(after), after.size(), child.handle());
    check(status, "cuGraphAddChildGraphNode", "add a child graph");
    return node(node[0]);
  }

  /** The driver would follow the handle of a destroyed graph's node into freed memory. */
  private long @Nullable [] ownHandles(List<Node> nodes) {
    if (!new HashSet<>(nodes()).containsAll(nodes)) {
      throw new IllegalArgumentException("not all of " + nodes + " are nodes of this graph");
    }
    return nodes.isEmpty() ? null : nodes.stream().mapToLong(Node::handle).toArray();
  }

  /** The graph in Graphviz's language, with the parameters of its nodes. */
  public String toDot() throws IOException {
    Path file = Files.createTempFile("slipstream-graph", ".dot");
    try {
      int flags = DriverApi.CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE;
      int status = DriverApi.cuGraphDebugDotPrint(enter(), file.toString(), flags);
      check(status, "cuGraphDebugDotPrint", "write a graph to " + file);
      return Files.readString(file);
    } finally {
      Files.deleteIfExists(file);
    }
  }

  /**
   * Makes the graph ready to launch. The result does not need this graph any more.
   *
   * @param stream where {@link GraphInstantiateFlag#UPLOAD} uploads
   */
  public GraphExecutable instantiate(CudaStream stream, GraphInstantiateFlag... flags) {
    long bits = Arrays.stream(flags).mapToLong(flag -> flag.code).reduce(0, (a, b) -> a | b);
    long[] executable = new long[1];
    try (CloseableNativeMemory parameters =
        new CloseableNativeMemory(DriverStructLayouts.INSTANTIATE_BYTES)) {
      parameters.clear(DriverStructLayouts.INSTANTIATE_BYTES);
      parameters.setLong(DriverStructLayouts.INSTANTIATE_FLAGS, bits);
      if ((bits & GraphInstantiateFlag.UPLOAD.code) != 0) {
        parameters.setLong(DriverStructLayouts.INSTANTIATE_UPLOAD_STREAM, stream.handle());
      }
      int status = DriverApi.cuGraphInstantiateWithParams(executable, enter(), parameters);
      if (status != DriverApi.CUDA_SUCCESS) {
        String doing = "instantiate a graph with flags " + Arrays.toString(flags);
        int result = parameters.getInt(DriverStructLayouts.INSTANTIATE_RESULT);
        throw DriverApi.failure(
            status, "cuGraphInstantiateWithParams", doing, "CUgraphInstantiateResult " + result);
      }
    }
    return new GraphExecutable(context, executable[0]);
  }
}
