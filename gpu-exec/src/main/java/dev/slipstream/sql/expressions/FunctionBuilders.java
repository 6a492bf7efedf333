package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.AnalysisErrors;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.text.EncoderConfig;
import dev.slipstream.model.text.EncoderFolder;
import dev.slipstream.model.text.TextOptions;
import dev.slipstream.model.text.TextTask;
import dev.slipstream.sql.engine.CallOptions;
import dev.slipstream.sql.engine.InputColumn;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import dev.slipstream.sql.files.ModelCache;
import dev.slipstream.sql.files.ModelFiles;
import dev.slipstream.sql.files.ModelVersion;
import java.io.IOException;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.CreateArray;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StringType;

/**
 * Turns a function's arguments into a {@link PredictExpression}, and refuses what can be seen to be
 * wrong.
 */
public final class FunctionBuilders {
  private record LoadedEncoder(String file, ModelVersion version, EncoderConfig config) {}

  private static final ModelCache<LoadedEncoder> ENCODERS = new ModelCache<>();

  private FunctionBuilders() {}

  public static Expression onnxPredict(List<Expression> all) {
    CallArguments arguments =
        CallArguments.of(SqlFunctionTarget.Model.FUNCTION, all, CallOptions.OF_INPUTS);
    if (arguments.positional().size() < 2) {
      throw AnalysisErrors.of(
          "onnx_predict takes a model's path and its inputs, as in onnx_predict('model.onnx', features)");
    }
    String path = pathOf(SqlFunctionTarget.Model.FUNCTION, arguments.positional().get(0));
    GpuSettings settings = QuerySettings.current();
    SqlFunctionTarget model;
    try {
      ModelFiles file = find(path).asOnnxFile();
      ModelVersion version = ModelVersion.of(file, SparkSession.active().sparkContext());
      model =
          new SqlFunctionTarget.Model(
              path,
              file.name(),
              version,
              settings.precision(),
              settings.mode() != GpuMode.REQUIRED);
    } catch (IOException | IllegalArgumentException e) {
      throw AnalysisErrors.of("cannot use the model " + path + ": " + e.getMessage());
    }
    return call(model, arguments.withoutFirst(), settings.nullAsNan());
  }

  public static Expression text(TextTask task, List<Expression> all) {
    String function = task.functionName();
    CallArguments arguments = CallArguments.of(function, all, task.options());
    if (arguments.positional().size() != 1 + task.texts()) {
      throw AnalysisErrors.of(function + " takes a model's folder and " + textsOf(task));
    }
    String path = pathOf(function, arguments.positional().get(0));
    List<Expression> texts = arguments.withoutFirst().positional();
    for (Expression text : texts) {
      DataType type = text.dataType();
      if (!(type instanceof StringType || type instanceof org.apache.spark.sql.types.NullType)) {
        throw AnalysisErrors.of(
            "a text of " + function + " must be a string, not " + type.simpleString());
      }
    }
    LoadedEncoder encoder;
    try {
      TextOptions options = TextOptions.parse(arguments.options());
      ModelFiles.InFolder found = find(path).asEncoder();
      encoder =
          ENCODERS.get(
              found.folder(),
              List.of(found.within(), task, options),
              SparkSession.active().sparkContext(),
              files -> load(files, new EncoderFolder(files, found.within(), task, options)));
    } catch (IOException | IllegalArgumentException e) {
      throw AnalysisErrors.of("cannot use the model " + path + ": " + e.getMessage());
    }
    GpuSettings settings = QuerySettings.current();
    SqlFunctionTarget target =
        new SqlFunctionTarget.Text(
            task,
            path,
            encoder.file,
            encoder.version,
            encoder.config,
            settings.precision(),
            settings.mode() != GpuMode.REQUIRED);
    return new PredictExpression(
        target, new CallOptions(arguments.options(), false), ScalaCollections.of(texts));
  }

  private static String textsOf(TextTask task) {
    return switch (task) {
      case EMBED -> "a text, as in embed_text('all-MiniLM-L6-v2', body)";
      case RERANK -> "two texts, as in rerank_text('ms-marco-MiniLM-L6-v2', query, passage)";
      case CLASSIFY -> "a text, as in classify_text('sentiment', body)";
    };
  }

  private static LoadedEncoder load(ModelFiles files, EncoderFolder folder) throws IOException {
    SparkContext spark = SparkSession.active().sparkContext();
    ModelVersion version;
    try {
      version = ModelVersion.of(files.inside(folder.modelFile()), spark);
    } catch (IOException | IllegalArgumentException e) {
      throw new IOException(folder.modelFile() + ": " + e.getMessage(), e);
    }
    EncoderFolder.Encoder encoder = folder.read(OnnxModel.parse(version.model()));
    return new LoadedEncoder(
        folder.modelFile(), version.with(encoder.files(), spark), encoder.config());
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
    CallArguments arguments = CallArguments.of(target.functionName(), all, CallOptions.OF_INPUTS);
    return call(target, arguments, QuerySettings.current().nullAsNan());
  }

  private static Expression call(
      SqlFunctionTarget target, CallArguments arguments, boolean nullAsNan) {
    List<ModelPort> ports = target.signature().inputs();
    List<Expression> inputs = InputMatcher.match(target, arguments.positional());
    try {
      CallOptions options = new CallOptions(arguments.options(), nullAsNan);
      for (int index = 0; index < ports.size(); index++) {
        Expression input = inputs.get(index);
        InputColumn column = InputColumn.of(target, ports.get(index), input.dataType(), options);
        if (input instanceof CreateArray array) {
          column.checkLength(array.children().size());
        }
      }
      return new PredictExpression(target, options, ScalaCollections.of(inputs));
    } catch (IllegalArgumentException e) {
      throw AnalysisErrors.of(String.valueOf(e.getMessage()));
    }
  }
}
