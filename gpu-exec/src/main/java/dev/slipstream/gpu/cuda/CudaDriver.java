package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.driver.DriverApi.check;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.cuda.driver.DriverStructLayouts;
import dev.slipstream.gpu.cuda.driver.LibrarySearch;
import dev.slipstream.gpu.cuda.driver.NvidiaLibraries;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;

/** The driver, loaded on first use. Any thread may call it, and no call here makes a context. */
public final class CudaDriver {
  /** The system property that names the driver's file, in place of {@code libcuda.so.1}. */
  public static final String LIBRARY_PROPERTY = "slipstream.cuda.library";

  /** CUDA 12.4, of driver 550: the first that tells the parameters of a kernel. */
  private static final int OLDEST_VERSION = 12040;

  private static final int NAME_BYTES = 256;

  private final int version;

  /** The JVM initializes this once, whichever threads ask. */
  private static final class LoadedDriver {
    static final Optional<String> FAILURE =
        NvidiaLibraries.bind(DriverApi.class, LIBRARY_PROPERTY, List.of("libcuda.so.1"));
  }

  private CudaDriver(int version) {
    this.version = version;
  }

  /**
   * Loads and initializes the driver, which is quick after the first time.
   *
   * @throws CudaException if there is no driver, it is too old, or it sees no device
   */
  public static CudaDriver load() {
    if (LoadedDriver.FAILURE.isPresent()) {
      String cause = LoadedDriver.FAILURE.get();
      throw new CudaException(
          cause.contains(NvidiaLibraries.TOO_OLD)
              ? DriverApi.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER
              : DriverApi.CUDA_ERROR_NO_DEVICE,
          "cannot load the NVIDIA driver, 550 or later: " + cause);
    }
    int[] version = new int[1];
    check(DriverApi.cuDriverGetVersion(version), "cuDriverGetVersion", "read the version");
    if (version[0] < OLDEST_VERSION) {
      throw new CudaException(
          DriverApi.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
          "the NVIDIA driver is for CUDA %s, and %s (driver 550) or later is needed"
              .formatted(describe(version[0]), describe(OLDEST_VERSION)));
    }
    check(DriverApi.cuInit(0), "cuInit", "start the NVIDIA driver");
    return new CudaDriver(version[0]);
  }

  /** Where a library of the toolkit may be, the versions that suit the driver first. */
  public static List<String> placesOf(String library) {
    int[] version = {0};
    if (LoadedDriver.FAILURE.isEmpty()) {
      DriverApi.cuDriverGetVersion(version);
    }
    return new LibrarySearch(System.getenv()).candidates(library, version[0] / 1000);
  }

  /** The newest CUDA that the driver runs: 13000 for 13.0. */
  public int version() {
    return version;
  }

  /** The devices that this process may see, by ordinal. */
  public List<CudaDevice> devices() {
    int[] count = new int[1];
    check(DriverApi.cuDeviceGetCount(count), "cuDeviceGetCount", "count the devices");
    return IntStream.range(0, count[0]).mapToObj(this::device).toList();
  }

  public CudaDevice device(int ordinal) {
    String doing = "describe device " + ordinal;
    int device = CudaDevice.handle(ordinal);
    byte[] name = new byte[NAME_BYTES];
    check(DriverApi.cuDeviceGetName(name, name.length, device), "cuDeviceGetName", doing);
    byte[] uuid = new byte[DriverStructLayouts.UUID_BYTES];
    check(DriverApi.cuDeviceGetUuidV2(uuid, device), "cuDeviceGetUuid", doing);
    ByteBuffer halves = ByteBuffer.wrap(uuid);
    long[] bytes = new long[1];
    check(DriverApi.cuDeviceTotalMemV2(bytes, device), "cuDeviceTotalMem", doing);
    int major = attribute(device, DriverApi.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, doing);
    int minor = attribute(device, DriverApi.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, doing);
    return new CudaDevice(
        ordinal,
        DriverApi.text(name),
        "GPU-" + new UUID(halves.getLong(), halves.getLong()),
        10 * major + minor,
        bytes[0]);
  }

  private static int attribute(int device, int attribute, String doing) {
    int[] value = new int[1];
    check(DriverApi.cuDeviceGetAttribute(value, attribute, device), "cuDeviceGetAttribute", doing);
    return value[0];
  }

  public static String describe(int version) {
    return version / 1000 + "." + version % 1000 / 10;
  }

  @Override
  public String toString() {
    return "CUDA " + describe(version);
  }
}
