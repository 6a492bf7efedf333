package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.ExpressionNode;
import dev.slipstream.common.compat.Seqs;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.sql.engine.Answers;
import dev.slipstream.sql.engine.Batch;
import dev.slipstream.sql.engine.CallOptions;
import dev.slipstream.sql.engine.Callee;
import dev.slipstream.sql.engine.InputColumn;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Unevaluable;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.Seq;

/**
 * A call of a model or of a user's kernels. {@link dev.slipstream.sql.rules.CallBatching} moves
 * most calls into an operator; the rest are evaluated here, a row at a time.
 *
 * <p>It is marked {@link Unevaluable} only because Spark then leaves a local table to the
 * executors, and does not score it on the driver.
 */
public final class Predict extends ExpressionNode
    implements CodegenFallback, Unevaluable, Serializable {
  private static final long serialVersionUID = 1;

  private final Callee callee;
  private final CallOptions options;
  private final Seq<Expression> inputs;

  public Predict(Callee callee, CallOptions options, Seq<Expression> inputs) {
    this.callee = callee;
    this.options = options;
    this.inputs = inputs;
  }

  public static boolean isIn(Expression expression) {
    return expression.exists(node -> node instanceof Predict);
  }

  public Callee callee() {
    return callee;
  }

  public Batch newBatch() {
    List<InputColumn> columns = new ArrayList<>();
    for (Port port : callee.signature().inputs()) {
      columns.add(new InputColumn(callee, port, inputs.apply(columns.size()).dataType(), options));
    }
    return new Batch(columns);
  }

  @Override
  public @Nullable Object eval(@Nullable InternalRow row) {
    Batch batch = newBatch();
    InternalRow values =
        new GenericInternalRow(
            Seqs.toList(inputs).stream().map(input -> input.eval(row)).toArray());
    if (batch.isNull(values)) {
      return null;
    }
    batch.add(values);
    return new Answers(callee, RowCalls.run(callee, batch.take())).get(0);
  }

  @Override
  public ExprCode doGenCode(CodegenContext context, ExprCode code) {
    return CodegenFallback.super.doGenCode(context, code);
  }

  @Override
  public boolean foldable() {
    return callee.runsOnCpu() && inputs.forall(Expression::foldable);
  }

  @Override
  public boolean nullable() {
    return true;
  }

  @Override
  public DataType dataType() {
    return Answers.typeOf(callee.signature());
  }

  @Override
  public Seq<Expression> children() {
    return inputs;
  }

  @Override
  protected Expression withChildren(List<Expression> children) {
    return new Predict(callee, options, Seqs.of(children));
  }

  @Override
  public String prettyName() {
    return callee.functionName();
  }

  @Override
  public String sql() {
    return print(Expression::sql);
  }

  @Override
  public String toString() {
    return print(Expression::toString);
  }

  private String print(Function<Expression, String> printer) {
    Stream<Expression> path =
        callee instanceof Callee.Stored model
            ? Stream.of(Literal.create(model.path(), DataTypes.StringType))
            : Stream.empty();
    return Stream.concat(
            Stream.concat(path, Seqs.toList(inputs).stream()).map(printer), options.sql())
        .collect(Collectors.joining(", ", prettyName() + "(", ")"));
  }

  private List<Object> fields() {
    return List.of(callee, options, inputs);
  }

  @Override
  public int productArity() {
    return fields().size();
  }

  @Override
  public Object productElement(int index) {
    return fields().get(index);
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof Predict;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Predict call && fields().equals(call.fields());
  }

  @Override
  public int hashCode() {
    return fields().hashCode();
  }
}
