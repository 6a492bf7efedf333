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
  FLOOR,
  CEIL,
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
    return compareTo(ABS) <= 0 || !chains();
  }
}
