package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.Driver;
import dev.slipstream.gpu.cuda.driver.Layouts;
import dev.slipstream.natives.NativeBlock;
import java.util.Arrays;
import java.util.Set;
import java.util.stream.Collectors;

/** A graph ready for {@link CudaStream#launch}. Its launches never overlap each other. */
public final class GraphExecutable extends Resource {
  GraphExecutable(CudaContext context, long handle) {
    super(context, handle, "cuGraphExecDestroy", Driver::cuGraphExecDestroy);
  }

  /** Does ahead of time what the first launch would have to. */
  public void upload(CudaStream stream) {
    Driver.check(Driver.cuGraphUpload(enter(), stream.handle()), "cuGraphUpload", "upload a graph");
  }

  /** The flags it was made with, but for {@link InstantiateFlag#UPLOAD}, which leaves no trace. */
  public Set<InstantiateFlag> flags() {
    long[] bits = new long[1];
    Driver.check(
        Driver.cuGraphExecGetFlags(enter(), bits), "cuGraphExecGetFlags", "read a graph's flags");
    return Arrays.stream(InstantiateFlag.values())
        .filter(flag -> (bits[0] & flag.code) != 0)
        .collect(Collectors.toUnmodifiableSet());
  }

  /** Takes the parameters of a graph of the same form, for later launches. */
  public UpdateResult update(CudaGraph graph) {
    try (NativeBlock info = new NativeBlock(Layouts.UPDATE_INFO_BYTES)) {
      info.clear(Layouts.UPDATE_INFO_BYTES);
      int status = Driver.cuGraphExecUpdateV2(enter(), graph.handle(), info);
      if (status != Driver.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
        Driver.check(status, "cuGraphExecUpdate", "update a graph");
      }
      return UpdateResult.of(info.getInt(Layouts.UPDATE_INFO_RESULT));
    }
  }
}
