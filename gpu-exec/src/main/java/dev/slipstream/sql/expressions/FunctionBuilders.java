package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.text.EncoderConfig;
import dev.slipstream.model.text.EncoderFolder;
import dev.slipstream.model.text.Tokenizer;
import dev.slipstream.sql.engine.CallOptions;
import dev.slipstream.sql.engine.InputColumn;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import dev.slipstream.sql.files.ModelFiles;
import dev.slipstream.sql.files.ModelVersion;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.TempResolvedColumn;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/**
 * Turns a function's arguments into a {@link PredictExpression}, and refuses what can be seen to be
 * wrong.
 */
public final class FunctionBuilders {
  private FunctionBuilders() {}

  public static Expression onnxPredict(List<Expression> all) {
    CallArguments arguments =
        CallArguments.of(SqlFunctionTarget.Model.FUNCTION, all, CallOptions.ABSENT);
    if (arguments.positional().size() < 2) {
      throw AnalysisErrors.of(
          "onnx_predict takes a model's path and its inputs, as in onnx_predict('model.onnx', features)");
    }
    String path = pathOf(SqlFunctionTarget.Model.FUNCTION, arguments.positional().get(0));
    ModelVersion version;
    try {
      version = ModelVersion.read(find(path), null, SparkSession.active().sparkContext());
    } catch (IOException | IllegalArgumentException e) {
      throw AnalysisErrors.of("cannot use the model " + path + ": " + e.getMessage());
    }
    GpuSettings settings = QuerySettings.current();
    SqlFunctionTarget model =
        new SqlFunctionTarget.Model(
            path, version, settings.precision(), settings.mode() != GpuMode.REQUIRED);

    return call(model, arguments.withoutFirst(), settings.nullAsNan());
  }

  public static Expression embedText(List<Expression> all) {
    CallArguments arguments =
        CallArguments.of(SqlFunctionTarget.Text.FUNCTION, all, CallOptions.POOLING);
    if (arguments.positional().size() != 2) {
      throw AnalysisErrors.of(
          "embed_text takes a model's folder and a text, as in embed_text('all-MiniLM-L6-v2', body)");
    }
    String path = pathOf(SqlFunctionTarget.Text.FUNCTION, arguments.positional().get(0));
    DataType type = arguments.positional().get(1).dataType();
    if (!(type instanceof StringType || type instanceof org.apache.spark.sql.types.NullType)) {
      throw AnalysisErrors.of(
          "the second argument of embed_text must be a string, not " + type.simpleString());
    }
    try {
      SqlFunctionTarget encoder = readEncoder(path, CallOptions.POOLING.in(arguments.options()));
      return call(encoder, arguments.withoutFirst(), false);
    } catch (IOException | IllegalArgumentException e) {
      throw AnalysisErrors.of("cannot use the model " + path + ": " + e.getMessage());
    }
  }

  private static SqlFunctionTarget readEncoder(String path, Optional<EncoderConfig.Pooling> pooling)
      throws IOException {
    ModelFiles.InFolder found = find(path).asEncoder();
    ModelFiles files = found.folder();
    EncoderFolder folder = new EncoderFolder(files.asFolder(), found.model());
    byte[] tokens = folder.tokenizer();
    ModelVersion version;
    try {
      version =
          ModelVersion.read(
              files.inside(folder.modelFile()), tokens, SparkSession.active().sparkContext());
    } catch (IOException | IllegalArgumentException e) {
      throw new IOException(folder.modelFile() + ": " + e.getMessage(), e);
    }
    EncoderConfig encoder = folder.encoder(version.signature(), pooling);
    // So that a broken tokenizer fails the analysis, and not a task.
    try (Tokenizer tokenizer = Tokenizer.open(tokens, encoder)) {
      tokenizer.idsOf("A first text.");
    }
    GpuSettings settings = QuerySettings.current();
    return new SqlFunctionTarget.Text(
        path, version, encoder, settings.precision(), settings.mode() != GpuMode.REQUIRED);
  }

  private static String pathOf(String function, Expression first) {
    String path = CallArguments.constantText(first).orElse("");
    if (path.isEmpty()) {
      throw AnalysisErrors.of(
          "the first argument of " + function + " must be a constant path, not " + first.sql());
    }
    return path;
  }

  private static ModelFiles find(String path) throws IOException {
    SparkSession session = SparkSession.active();
    return ModelFiles.find(
        path, session.sparkContext().getConf(), session.sessionState().newHadoopConf());
  }

  public static Expression kernels(SqlFunctionTarget target, List<Expression> all) {
    CallArguments arguments = CallArguments.of(target.functionName(), all, CallOptions.ABSENT);
    return call(target, arguments, QuerySettings.current().nullAsNan());
  }

  private static Expression call(
      SqlFunctionTarget target, CallArguments arguments, boolean nullAsNan) {
    List<ModelPort> ports = target.signature().inputs();
    List<Expression> given = arguments.positional();
    requireOrder(target, given);
    List<Expression> inputs =
        given.size() == 1 && given.get(0).dataType() instanceof StructType struct
            ? byName(target, given.get(0), struct)
            : given;
    if (inputs.size() != ports.size()) {
      String advice = ports.size() == 1 ? "; gather columns with array(...)" : "";
      throw AnalysisErrors.of(
          "%s takes %s (%s), but the call has %s inputs%s"
              .formatted(target, ports.size(), names(ports), inputs.size(), advice));
    }
    CallOptions options = new CallOptions(arguments.options(), nullAsNan);
    try {
      for (int index = 0; index < ports.size(); index++) {
        Expression input = inputs.get(index);
        InputColumn column = new InputColumn(target, ports.get(index), input.dataType(), options);
        if (input instanceof org.apache.spark.sql.catalyst.expressions.CreateArray array) {
          column.checkLength(array.children().size());
        }
      }
    } catch (IllegalArgumentException e) {
      throw AnalysisErrors.of(String.valueOf(e.getMessage()));
    }
    return new PredictExpression(target, options, ScalaCollections.of(inputs));
  }

  /** One such name may be chance. With two, the position and the name are equally likely meant. */
  private static void requireOrder(SqlFunctionTarget target, List<Expression> inputs) {
    List<String> ports = target.signature().inputs().stream().map(ModelPort::name).toList();
    List<String> misplaced = new ArrayList<>();
    for (int index = 0; index < Math.min(inputs.size(), ports.size()); index++) {
      String name = columnName(inputs.get(index));
      if (!name.equalsIgnoreCase(ports.get(index))
          && ports.stream().anyMatch(name::equalsIgnoreCase)) {
        misplaced.add(name);
      }
    }
    if (misplaced.size() > 1) {
      throw AnalysisErrors.of(
          "%s takes %s in this order, and the columns %s stand in other places; reorder them, or wrap them in struct(...) to match by name"
              .formatted(target, ports, misplaced));
    }
  }

  /** Empty if the input is not just a column. */
  private static String columnName(Expression input) {
    if (input instanceof Cast || input instanceof TempResolvedColumn) {
      return columnName(input.children().head());
    }
    if (input instanceof GetStructField field) {
      return field.extractFieldName();
    }
    return input instanceof NamedExpression column ? column.name() : "";
  }

  private static List<Expression> byName(
      SqlFunctionTarget target, Expression row, StructType struct) {
    List<String> fields = List.of(struct.fieldNames());
    List<Expression> inputs = new ArrayList<>();
    for (ModelPort port : target.signature().inputs()) {
      Predicate<String> isPort =
          fields.contains(port.name()) ? port.name()::equals : port.name()::equalsIgnoreCase;
      int[] matches =
          IntStream.range(0, fields.size()).filter(at -> isPort.test(fields.get(at))).toArray();
      if (matches.length != 1) {
        throw AnalysisErrors.of(
            target + " needs one field named '" + port.name() + "', and the struct has " + fields);
      }
      inputs.add(new GetStructField(row, matches[0], Option.empty()));
    }
    return inputs;
  }

  private static String names(List<ModelPort> ports) {
    return ports.stream()
        .map(port -> port.name() + " " + port.shape())
        .collect(Collectors.joining(", "));
  }
}
