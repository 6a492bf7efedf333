package dev.slipstream.gpu.runtime.device;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.bucket.InterruptibleLocks;
import dev.slipstream.gpu.runtime.bucket.OutOfMemoryBackoff;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import dev.slipstream.model.engine.EngineMetrics.CpuReason;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import java.util.Comparator;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One device: finds each batch a slot, within the memory budget. Any thread may use it.
 *
 * <p>A batch that finds its weights and a slot takes no lock but that slot's. Whatever allocates or
 * evicts holds the allocation lock until its batch has started, so nobody takes the room that it
 * made. That lock comes before a slot's, and a slot's before a batch's.
 */
public final class DeviceScheduler {
  /** The default budget, out of what is free when the device is first used. */
  static final double SHARE_OF_FREE_MEMORY = 0.8;

  private static final Logger LOG = LoggerFactory.getLogger(DeviceScheduler.class);

  private record Opened(CudaContext context, DeviceMemoryBudget budget) {}

  private final CudaDevice device;
  private final OptionalLong memoryBytes;
  private final int slotsPerModel;
  private final EvictingMemoryBudget host;
  private final OutOfMemoryBackoff backoff;
  private final Map<GpuWorkload, ResidentWorkload> residents = new ConcurrentHashMap<>();
  private final ReentrantLock allocation = new ReentrantLock(true);
  private final AtomicLong uses = new AtomicLong();
  private volatile @Nullable Opened opened;

  public DeviceScheduler(
      CudaDevice device,
      OptionalLong memoryBytes,
      int slotsPerModel,
      EvictingMemoryBudget host,
      LongSupplier clockNanos) {
    this.device = device;
    this.memoryBytes = memoryBytes;
    this.slotsPerModel = slotsPerModel;
    this.host = host;
    this.backoff = new OutOfMemoryBackoff(clockNanos);
  }

  /** Throws a {@link GpuException} if the bucket does not fit even when all else is evicted. */
  public InFlightBatch start(BatchRequest request) throws UnsupportedModelException {
    try {
      InFlightBatch batch = startInExistingSlot(request);
      if (batch != null) {
        return batch;
      }
    } catch (CudaException e) {
      if (!e.isOutOfMemory()) {
        throw e;
      }
    }
    // NVRTC may take seconds, for which no other workload should wait.
    byte[] image = request.workload().buckets().program().image(device.computeCapability());
    evictOnHostFor(request);
    InterruptibleLocks.acquire(allocation);
    try {
      return allocateAndStart(request, image);
    } catch (MemoryBudget.ExceededException e) {
      throw new GpuException(CpuReason.OUT_OF_GPU_MEMORY, String.valueOf(e.getMessage()), e);
    } finally {
      allocation.unlock();
    }
  }

  /** Frees all that a workload has here. */
  public void unload(GpuWorkload workload) {
    allocation.lock();
    try {
      ResidentWorkload resident = residents.remove(workload);
      if (resident != null) {
        resident.close();
      }
    } finally {
      allocation.unlock();
    }
  }

  /** Releases the context, unless a workload is still loaded. */
  public void closeIfUnused() {
    allocation.lock();
    try {
      Opened open = opened;
      if (open != null && residents.isEmpty()) {
        opened = null;
        open.context.close();
      }
    } finally {
      allocation.unlock();
    }
  }

  public Stream<ExecutionSlot> slots() {
    return residents.values().stream().flatMap(resident -> resident.slots().stream());
  }

  public long usedBytes() {
    Opened open = opened;
    return open == null ? 0 : open.budget.limitBytes() - open.budget.freeBytes();
  }

  @Override
  public String toString() {
    return "GPU " + device.ordinal() + " (" + device.name() + ")";
  }

  private @Nullable InFlightBatch startInExistingSlot(BatchRequest request) {
    ResidentWorkload resident = residents.get(request.workload());
    if (resident == null || !resident.program().hasWeightsOf(request.bucket())) {
      return null;
    }
    ExecutionSlot slot = claim(resident, request.bucket().slotSize());
    return slot == null ? null : startIn(resident, slot, request);
  }

  private @Nullable InFlightBatch startIn(
      ResidentWorkload resident, ExecutionSlot slot, BatchRequest request) {
    long use = uses.incrementAndGet();
    resident.noteUse(use);
    return slot.start(request, use);
  }

  /**
   * Null when a new slot is needed, or can be had for nothing: one is never evicted for a spare.
   */
  private @Nullable ExecutionSlot claim(ResidentWorkload resident, SlotSize slotSize) {
    ExecutionSlot idle = resident.claimIdle(slotSize);
    if (idle != null) {
      return idle;
    }
    Opened open = opened;
    boolean spareIsFree =
        resident.slotsHolding(slotSize).size() < slotsPerModel
            && !backoff.isRecent()
            && open != null
            && open.budget.freeBytes() >= slotSize.deviceBytes(device)
            && host.budget().freeBytes() >= slotSize.pinnedBytes();
    return spareIsFree ? null : resident.claimBusy(slotSize);
  }

  /** Before the allocation lock is taken, since unloading a model takes that of every device. */
  private void evictOnHostFor(BatchRequest request) {
    SlotSize slotSize = request.bucket().slotSize();
    ResidentWorkload resident = residents.get(request.workload());
    if (resident == null || resident.slotsHolding(slotSize).isEmpty()) {
      host.makeRoom(slotSize.pinnedBytes());
    }
  }

  private InFlightBatch allocateAndStart(BatchRequest request, byte[] image) {
    while (true) {
      InterruptibleLocks.checkInterrupt();
      try {
        InFlightBatch batch = attempt(open(), request, image);
        if (batch != null) {
          return batch;
        }
      } catch (CudaException e) {
        if (!e.isOutOfMemory()) {
          throw e;
        }
        // The device has less than the budget says. First do without spares, then evict.
        boolean wasBackingOff = backoff.isRecent();
        backoff.note();
        if (wasBackingOff && !DeviceMemoryEvictor.evictOne(residents, request)) {
          throw GpuException.of(e);
        }
      }
    }
  }

  private @Nullable InFlightBatch attempt(Opened open, BatchRequest request, byte[] image) {
    evictFor(open.budget, request);
    ResidentWorkload resident = residents.get(request.workload());
    if (resident == null) {
      resident = new ResidentWorkload(new LoadedProgram(open.context, open.budget, image));
      residents.put(request.workload(), resident);
    }
    resident.program().upload(request.bucket());
    ExecutionSlot slot = claim(resident, request.bucket().slotSize());
    InFlightBatch batch =
        startIn(resident, slot != null ? slot : addSlot(open, resident, request), request);
    if (request.workload().isNews(this)) {
      boolean blas = request.bucket().slotSize().usesBlas();
      LOG.info("Running {} on {}{}", request.workload(), this, blas ? ", with cuBLAS" : "");
    }
    return batch;
  }

  private void evictFor(DeviceMemoryBudget budget, BatchRequest request) {
    long weightBytes = LoadedProgram.bytesOf(request.bucket().weights().stream());
    long slotBytes = request.bucket().slotSize().deviceBytes(device);
    if (weightBytes + slotBytes > budget.limitBytes()) {
      throw new GpuException(
          CpuReason.OUT_OF_GPU_MEMORY,
          ("the weights take %d bytes and a slot for inputs %s takes %d, but %s may use %d in all;"
                  + " raise spark.slipstream.gpu.memory")
              .formatted(weightBytes, request.inputs(), slotBytes, this, budget.limitBytes()));
    }
    dropOutgrownSlot(request);
    boolean evicted = true;
    while (evicted && budget.freeBytes() < lackingBytes(request, weightBytes)) {
      evicted = DeviceMemoryEvictor.evictOne(residents, request);
    }
  }

  /** Keeps to the number of slots when one of a larger size is about to be made. */
  private void dropOutgrownSlot(BatchRequest request) {
    ResidentWorkload resident = residents.get(request.workload());
    if (resident != null && resident.slots().size() >= slotsPerModel) {
      resident.slots().stream()
          .filter(slot -> !slot.slotSize().holds(request.bucket().slotSize()))
          .min(Comparator.comparingLong(ExecutionSlot::lastUse))
          .ifPresent(ExecutionSlot::destroy);
    }
  }

  private long lackingBytes(BatchRequest request, long weightBytes) {
    SlotSize slotSize = request.bucket().slotSize();
    ResidentWorkload resident = residents.get(request.workload());
    if (resident == null) {
      return weightBytes + slotSize.deviceBytes(device);
    }
    return LoadedProgram.bytesOf(resident.program().missing(request.bucket()))
        + (resident.slotsHolding(slotSize).isEmpty() ? slotSize.deviceBytes(device) : 0);
  }

  /** Where memory is plentiful, a slot is made large enough never to be outgrown. */
  private ExecutionSlot addSlot(Opened open, ResidentWorkload resident, BatchRequest request) {
    SlotSize needed = request.bucket().slotSize();
    SlotSize ample = resident.widen(needed.max(request.fullSize()));
    boolean plentiful =
        !backoff.isRecent()
            && ample.deviceBytes(device) <= open.budget.freeBytes() / 2
            && ample.pinnedBytes() <= host.budget().freeBytes() / 2;
    SlotSize slotSize = plentiful ? ample : needed;
    return resident.add(
        SlotResources.open(open.context, open.budget, host.budget(), resident.program(), slotSize),
        slotSize);
  }

  private Opened open() {
    Opened open = opened;
    if (open == null) {
      CudaContext context = device.retainContext();
      try {
        long limitBytes =
            memoryBytes.orElseGet(() -> (long) (context.freeBytes() * SHARE_OF_FREE_MEMORY));
        LOG.info("Opened {}, and will use up to {} MiB of it", this, limitBytes >> 20);
        open = new Opened(context, new DeviceMemoryBudget(limitBytes));
        opened = open;
      } catch (RuntimeException e) {
        context.close();
        throw e;
      }
    }
    return open;
  }
}
