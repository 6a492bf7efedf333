package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.CompatExpression;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.sql.engine.CallOptions;
import dev.slipstream.sql.engine.InputBatch;
import dev.slipstream.sql.engine.InputColumn;
import dev.slipstream.sql.engine.OutputRows;
import dev.slipstream.sql.engine.SqlFunctionTarget;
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
 * A call of a model or of a user's kernels. {@link dev.slipstream.sql.rules.BatchModelCalls} moves
 * most calls into an operator; the rest are evaluated here, a row at a time.
 *
 * <p>It is marked {@link Unevaluable} only because Spark then leaves a local table to the
 * executors, and does not score it on the driver.
 */
public final class PredictExpression extends CompatExpression
    implements CodegenFallback, Unevaluable, Serializable {
  private static final long serialVersionUID = 1;

  private final SqlFunctionTarget target;
  private final CallOptions options;
  private final Seq<Expression> inputs;

  public PredictExpression(SqlFunctionTarget target, CallOptions options, Seq<Expression> inputs) {
    this.target = target;
    this.options = options;
    this.inputs = inputs;
  }

  public static boolean isIn(Expression expression) {
    return expression.exists(node -> node instanceof PredictExpression);
  }

  public SqlFunctionTarget target() {
    return target;
  }

  public InputBatch newBatch() {
    List<InputColumn> columns = new ArrayList<>();
    for (ModelPort port : target.signature().inputs()) {
      columns.add(InputColumn.of(target, port, inputs.apply(columns.size()).dataType(), options));
    }
    return new InputBatch(columns);
  }

  @Override
  public @Nullable Object eval(@Nullable InternalRow row) {
    InputBatch batch = newBatch();
    InternalRow values = valuesFor(row);
    if (batch.isNull(values)) {
      return null;
    }
    batch.add(values);
    return new OutputRows(target, RowByRowEvaluator.run(target, batch.take())).get(0);
  }

  /** Whether the answer is null, which takes no model to tell. */
  public boolean isNullFor(@Nullable InternalRow row) {
    return newBatch().isNull(valuesFor(row));
  }

  private InternalRow valuesFor(@Nullable InternalRow row) {
    return new GenericInternalRow(
        ScalaCollections.toList(inputs).stream().map(input -> input.eval(row)).toArray());
  }

  @Override
  public ExprCode doGenCode(CodegenContext context, ExprCode code) {
    return CodegenFallback.super.doGenCode(context, code);
  }

  @Override
  public boolean foldable() {
    return target.runsOnCpu() && inputs.forall(Expression::foldable);
  }

  @Override
  public boolean nullable() {
    return true;
  }

  @Override
  public DataType dataType() {
    return OutputRows.typeOf(target.signature());
  }

  @Override
  public Seq<Expression> children() {
    return inputs;
  }

  @Override
  protected Expression withChildren(List<Expression> children) {
    return new PredictExpression(target, options, ScalaCollections.of(children));
  }

  @Override
  public String prettyName() {
    return target.functionName();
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
        target instanceof SqlFunctionTarget.FromFiles model
            ? Stream.of(Literal.create(model.path(), DataTypes.StringType))
            : Stream.empty();
    Stream<Expression> positional = Stream.concat(path, ScalaCollections.toList(inputs).stream());
    return Stream.concat(positional.map(printer), options.sql())
        .collect(Collectors.joining(", ", prettyName() + "(", ")"));
  }

  @Override
  public List<Object> fields() {
    return List.of(target, options, inputs);
  }
}
