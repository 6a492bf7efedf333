package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.driver.DriverApi.check;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.cuda.driver.DriverStructLayouts;
import dev.slipstream.natives.CloseableNativeMemory;
import java.util.Arrays;
import java.util.Set;
import java.util.stream.Collectors;

/** A graph ready for {@link CudaStream#launch}. Its launches never overlap each other. */
public final class GraphExecutable extends CudaResource {
  GraphExecutable(CudaContext context, long handle) {
    super(context, handle, "cuGraphExecDestroy", DriverApi::cuGraphExecDestroy);
  }

  /** Does ahead of time what the first launch would have to. */
  public void upload(CudaStream stream) {
    check(DriverApi.cuGraphUpload(enter(), stream.handle()), "cuGraphUpload", "upload a graph");
  }

  /**
   * The flags it was made with, but for {@link GraphInstantiateFlag#UPLOAD}, which leaves no trace.
   */
  public Set<GraphInstantiateFlag> flags() {
    long[] bits = new long[1];
    check(
        DriverApi.cuGraphExecGetFlags(enter(), bits),
        "cuGraphExecGetFlags",
        "read a graph's flags");
    return Arrays.stream(GraphInstantiateFlag.values())
        .filter(flag -> (bits[0] & flag.code) != 0)
        .collect(Collectors.toUnmodifiableSet());
  }

  /** Takes the parameters of a graph of the same form, for later launches. */
  public GraphUpdateResult update(CudaGraph graph) {
    try (CloseableNativeMemory info =
        new CloseableNativeMemory(DriverStructLayouts.UPDATE_INFO_BYTES)) {
      info.clear(DriverStructLayouts.UPDATE_INFO_BYTES);
      int status = DriverApi.cuGraphExecUpdateV2(enter(), graph.handle(), info);
      if (status != DriverApi.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
        check(status, "cuGraphExecUpdate", "update a graph");
      }
      return GraphUpdateResult.of(info.getInt(DriverStructLayouts.UPDATE_INFO_RESULT));
    }
  }
}
