package dev.slipstream.gpu.kernels;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.slipstream.gpu.kernels.KernelProgram.Type;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class KernelProgramTest {
  private static final String PTX = ".version 8.0 .entry k()";
  private static final Launch LAUNCH = Launch.of("k").grid(Count.rows()).block(32).buffer("y");

  @Test
  void aCopyIsEqualAndADifferentConstantIsNot() throws IOException, ClassNotFoundException {
    float[] values = {1, 2};
    KernelProgram program = columns().constant("c", values).launch(LAUNCH).build();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(program);
    }
    Object copy = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    assertThat(copy).isEqualTo(program).hasSameHashCodeAs(program);
    assertThat(columns().constant("c", values).launch(LAUNCH).build()).isEqualTo(program);
    values[1] = 3;
    assertThat(columns().constant("c", values).launch(LAUNCH).build()).isNotEqualTo(program);
  }

  @Test
  void aBuilderDoesNotChangeWhatItHasBuilt() {
    KernelProgram.Builder builder = columns().launch(LAUNCH);
    KernelProgram program = builder.build();
    builder.input("later", Type.INT);
    assertThat(program.signature())
        .isEqualTo(
            new ModelSignature(
                List.of(new ModelPort("x", ElementType.FLOAT, Shape.of(Shape.ANY, 4))),
                List.of(new ModelPort("y", ElementType.INT64, Shape.of(Shape.ANY)))));
  }

  @Test
  void refusesWhatCannotWorkAndSaysWhy() {
    refused(() -> KernelProgram.fromSource("int main() {}"), "no __global__");
    refused(() -> KernelProgram.fromPtx("kernels.ptx"), "not the PTX");
    refused(() -> KernelProgram.fromPtx(PTX + "\0"), "NUL");
    refused(() -> KernelProgram.fromCubin(new byte[100]), "not a cubin");
    refused(() -> KernelProgram.fromPtx(PTX).build(), "needs an input");
    refused(() -> KernelProgram.fromPtx(PTX).input("x", Type.INT).build(), "needs an output");
    refused(() -> columns().build(), "needs a launch");
    refused(() -> columns().scratch("x", Type.INT, Count.of(1)), "two buffers are named 'x'");
    refused(() -> columns().input("z", Type.INT, 0), "length of 'z' must be at least 1");
    refused(() -> columns().constant("c", new int[0]), "'c' is empty");
    refused(() -> columns().launch(LAUNCH.buffer("w")).build(), "'w', but the buffers are [x, y]");
    refused(() -> columns().output("z", Type.INT).launch(LAUNCH).build(), "passed the output 'z'");
    refused(() -> columns().launch(Launch.of("k").block(1)).build(), "k has no grid");
    refused(() -> columns().launch(Launch.of("k").grid(Count.of(1))).build(), "k has no block");
    refused(
        () -> columns().launch(LAUNCH.grid(Count.of(1), Count.of(65_536))).build(),
        "grid of k is 65536");
    refused(() -> Launch.of("my kernel"), "not a kernel's name");
    refused(() -> LAUNCH.block(64, 32), "[64, 32], but CUDA allows 1024");
    refused(() -> LAUNCH.block(1, 1, 65), "64 along z");
    refused(() -> LAUNCH.grid(), "1 to 3 dimensions");
    refused(() -> LAUNCH.sharedBytes(49_153), "0 to 49152");
    refused(() -> Count.rows().dividedBy(0), "divisor must be at least 1");
  }

  @Test
  void aDividedCountIsTheFewestBlocksThatCoverIt() {
    SplittableRandom random = new SplittableRandom(1);
    for (int round = 0; round < 1000; round++) {
      int perRow = random.nextInt(1, Integer.MAX_VALUE >> random.nextInt(30));
      int rows = random.nextInt(1, 5000);
      int size = random.nextInt(1, 1025);
      long elements = (long) perRow * rows;
      long blocks = Count.perRow(perRow).dividedBy(size).at(rows);
      assertThat(blocks * size).isBetween(elements, elements + size - 1);
    }
  }

  @Test
  void aDamagedCubinIsTakenOrRefusedButBreaksNothing() {
    ByteBuffer elf = ByteBuffer.allocate(256).order(ByteOrder.LITTLE_ENDIAN);
    elf.putInt(0, 0x464c457f).put(4, (byte) 2).putShort(18, (short) 190);
    elf.putLong(40, 64).putShort(60, (short) 1).putInt(68, 1).putLong(88, 128).putLong(96, 128);
    KernelProgram.fromCubin(elf.array());
    refused(() -> KernelProgram.fromCubin(Arrays.copyOf(elf.array(), 255)), "truncated");
    SplittableRandom random = new SplittableRandom(2);
    for (int round = 0; round < 5000; round++) {
      byte[] damaged = Arrays.copyOf(elf.array(), random.nextInt(1, 300));
      random.ints(4, 0, damaged.length).forEach(at -> damaged[at] = (byte) random.nextInt());
      Throwable thrown = catchThrowable(() -> KernelProgram.fromCubin(damaged));
      if (thrown != null) {
        assertThat(thrown)
            .isExactlyInstanceOf(IllegalArgumentException.class)
            .hasMessageContaining("cubin");
      }
    }
  }

  private static KernelProgram.Builder columns() {
    return KernelProgram.fromPtx(PTX).input("x", Type.FLOAT, 4).output("y", Type.LONG);
  }

  private static void refused(ThrowingCallable mistake, String message) {
    assertThatThrownBy(mistake)
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }
}
