package dev.slipstream.gpu.compiler.ir;

/** What an element-wise operation does. The order is that of the enum in chain.cuh. */
public enum Opcode {
  LOAD,
  SAVE,
  ADD,
  SUB,
  MUL,
  DIV,
  MAX,
  MIN,
  NEG,
  ABS,
  POW,
  LEAKY_RELU,
  ELU,
  SQRT,
  EXP,
  LOG,
  ERF,
  TANH,
  SIGMOID,
  SOFTPLUS,
  GELU,
  GELU_TANH,
  /** The first operand, or the second where that is NaN. */
  REPLACE_NAN,
  /** Leaves what is beyond fp16's range, as ONNX Runtime does before most operators. */
  ROUND_TO_HALF,
  FLOOR,
  CEIL,
  SIN,
  COS,
  /** The remainder with the divisor's sign. */
  MOD,
  EQUAL,
  LESS,
  LESS_OR_EQUAL,
  WHERE,
  CAST;

  public boolean compares() {
    return this == EQUAL || this == LESS || this == LESS_OR_EQUAL;
  }

  /** Whether a chain has it, from floats to floats. */
  public boolean chains() {
    return compareTo(CEIL) <= 0;
  }

  public boolean takesIntegers() {
    return compareTo(ABS) <= 0 || compareTo(MOD) >= 0;
  }

  public boolean takesFloats() {
    return compareTo(COS) <= 0 || compares();
  }
}
