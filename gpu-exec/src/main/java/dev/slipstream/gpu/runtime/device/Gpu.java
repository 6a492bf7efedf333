package dev.slipstream.gpu.runtime.device;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.bucket.Locks;
import dev.slipstream.gpu.runtime.bucket.Room;
import dev.slipstream.gpu.runtime.bucket.Shortage;
import dev.slipstream.gpu.runtime.bucket.Workload;
import dev.slipstream.model.engine.HostMemory;
import dev.slipstream.model.engine.Tally;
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
public final class Gpu {
  /** The default budget, out of what is free when the device is first used. */
  static final double SHARE_OF_FREE_MEMORY = 0.8;

  private static final Logger LOG = LoggerFactory.getLogger(Gpu.class);

  private record Opened(CudaContext context, Budget budget) {}

  private final CudaDevice device;
  private final OptionalLong memoryBytes;
  private final int slotsPerModel;
  private final HostMemory host;
  private final Shortage shortage;
  private final Map<Workload, Resident> residents = new ConcurrentHashMap<>();
  private final ReentrantLock allocation = new ReentrantLock(true);
  private final AtomicLong uses = new AtomicLong();
  private volatile @Nullable Opened opened;

  public Gpu(
      CudaDevice device,
      OptionalLong memoryBytes,
      int slotsPerModel,
      HostMemory host,
      LongSupplier clockNanos) {
    this.device = device;
    this.memoryBytes = memoryBytes;
    this.slotsPerModel = slotsPerModel;
    this.host = host;
    this.shortage = new Shortage(clockNanos);
  }

  /** Throws a {@link GpuException} if the bucket does not fit even when all else is evicted. */
  public Batch start(Request request) throws UnsupportedModelException {
    try {
      Batch batch = startInExistingSlot(request);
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
    makeRoomOnHost(request);
    Locks.acquire(allocation);
    try {
      return allocateAndStart(request, image);
    } catch (MemoryBudget.ExceededException e) {
      throw new GpuException(Tally.CpuReason.OUT_OF_GPU_MEMORY, String.valueOf(e.getMessage()), e);
    } finally {
      allocation.unlock();
    }
  }

  /** Frees all that a workload has here. */
  public void unload(Workload workload) {
    allocation.lock();
    try {
      Resident resident = residents.remove(workload);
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

  public Stream<Slot> slots() {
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

  private @Nullable Batch startInExistingSlot(Request request) {
    Resident resident = residents.get(request.workload());
    if (resident == null || !resident.program().hasWeightsOf(request.bucket())) {
      return null;
    }
    Slot slot = claim(resident, request.bucket().room());
    return slot == null ? null : startIn(resident, slot, request);
  }

  private @Nullable Batch startIn(Resident resident, Slot slot, Request request) {
    long use = uses.incrementAndGet();
    resident.noteUse(use);
    return slot.start(request, use);
  }

  /**
   * Null when a new slot is needed, or can be had for nothing: one is never evicted for a spare.
   */
  private @Nullable Slot claim(Resident resident, Room room) {
    Slot idle = resident.claimIdle(room);
    if (idle != null) {
      return idle;
    }
    Opened open = opened;
    boolean spareIsFree =
        resident.slotsHolding(room).size() < slotsPerModel
            && !shortage.isRecent()
            && open != null
            && open.budget.freeBytes() >= room.deviceBytes()
            && host.budget().freeBytes() >= room.pinnedBytes();
    return spareIsFree ? null : resident.claimBusy(room);
  }

  /** Before the allocation lock is taken, since unloading a model takes that of every device. */
  private void makeRoomOnHost(Request request) {
    Room room = request.bucket().room();
    Resident resident = residents.get(request.workload());
    if (resident == null || resident.slotsHolding(room).isEmpty()) {
      host.makeRoom(room.pinnedBytes());
    }
  }

  private Batch allocateAndStart(Request request, byte[] image) {
    while (true) {
      Locks.checkInterrupt();
      try {
        Batch batch = attempt(open(), request, image);
        if (batch != null) {
          return batch;
        }
      } catch (CudaException e) {
        if (!e.isOutOfMemory()) {
          throw e;
        }
        // The device has less than the budget says. First do without spares, then evict.
        boolean wasFrugal = shortage.isRecent();
        shortage.note();
        if (wasFrugal && !Eviction.evictOne(residents, request)) {
          throw GpuException.of(e);
        }
      }
    }
  }

  private @Nullable Batch attempt(Opened open, Request request, byte[] image) {
    makeRoom(open.budget, request);
    Resident resident = residents.get(request.workload());
    if (resident == null) {
      resident = new Resident(new LoadedProgram(open.context, open.budget, image));
      residents.put(request.workload(), resident);
    }
    resident.program().upload(request.bucket());
    Slot slot = claim(resident, request.bucket().room());
    Batch batch =
        startIn(resident, slot != null ? slot : addSlot(open, resident, request), request);
    if (request.workload().isNews(this)) {
      boolean blas = request.bucket().room().usesBlas();
      LOG.info("Running {} on {}{}", request.workload(), this, blas ? ", with cuBLAS" : "");
    }
    return batch;
  }

  private void makeRoom(Budget budget, Request request) {
    long weightBytes = LoadedProgram.bytesOf(request.bucket().weights().stream());
    long slotBytes = request.bucket().room().deviceBytes();
    if (weightBytes + slotBytes > budget.limitBytes()) {
      throw new GpuException(
          Tally.CpuReason.OUT_OF_GPU_MEMORY,
          ("the weights take %d bytes and a slot for inputs %s takes %d, but %s may use %d in all;"
                  + " raise spark.slipstream.gpu.memory")
              .formatted(weightBytes, request.inputs(), slotBytes, this, budget.limitBytes()));
    }
    dropOutgrownSlot(request);
    boolean evicted = true;
    while (evicted && budget.freeBytes() < lackingBytes(request, weightBytes)) {
      evicted = Eviction.evictOne(residents, request);
    }
  }

  /** Keeps to the number of slots when one of a larger size is about to be made. */
  private void dropOutgrownSlot(Request request) {
    Resident resident = residents.get(request.workload());
    if (resident != null && resident.slots().size() >= slotsPerModel) {
      resident.slots().stream()
          .filter(slot -> !slot.room().holds(request.bucket().room()))
          .min(Comparator.comparingLong(Slot::lastUse))
          .ifPresent(Slot::destroy);
    }
  }

  private long lackingBytes(Request request, long weightBytes) {
    Room room = request.bucket().room();
    Resident resident = residents.get(request.workload());
    if (resident == null) {
      return weightBytes + room.deviceBytes();
    }
    return LoadedProgram.bytesOf(resident.program().missing(request.bucket()))
        + (resident.slotsHolding(room).isEmpty() ? room.deviceBytes() : 0);
  }

  /** Where memory is plentiful, a slot is made large enough never to be outgrown. */
  private Slot addSlot(Opened open, Resident resident, Request request) {
    Room needed = request.bucket().room();
    Room ample = resident.widen(needed.max(request.fullSize()));
    boolean plentiful =
        !shortage.isRecent()
            && ample.deviceBytes() <= open.budget.freeBytes() / 2
            && ample.pinnedBytes() <= host.budget().freeBytes() / 2;
    Room room = plentiful ? ample : needed;
    return resident.add(
        Pipeline.open(open.context, open.budget, host.budget(), resident.program(), room), room);
  }

  private Opened open() {
    Opened open = opened;
    if (open == null) {
      CudaContext context = device.retainContext();
      try {
        long limitBytes =
            memoryBytes.orElseGet(() -> (long) (context.freeBytes() * SHARE_OF_FREE_MEMORY));
        LOG.info("Opened {}, and will use up to {} MiB of it", this, limitBytes >> 20);
        open = new Opened(context, new Budget(limitBytes));
        opened = open;
      } catch (RuntimeException e) {
        context.close();
        throw e;
      }
    }
    return open;
  }
}
