package dev.slipstream.model.onnx;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SparseInputCheckTest {
  private static final int MODEL_PRODUCER = 2;

  @ParameterizedTest
  @CsvSource({
    "XGBoost, OnnxMLTools, x, LT, 0.5, 0, false",
    "XGBoost in a pipeline, skl2onnx, x, LT, 0.5, 0, false",
    "XGBoost that splits both alike, OnnxMLTools, x, LT, 0.5, 1, true",
    "the same behind a scaler, OnnxMLTools, scaled, LT, 0.5, 1, false",
    "a split at zero itself, OnnxMLTools, x, LT, 0.0, 1, false",
    "LightGBM, OnnxMLTools, x, LEQ, 0.0, 1, true",
    "LightGBM with zero_as_missing, OnnxMLTools, x, LEQ, -0.5, 1, false",
    "Spark ML, OnnxMLTools, x, LEQ, 0.5, 0, true",
    "scikit-learn, skl2onnx, scaled, LEQ, -0.5, 1, true",
    "CatBoost, CatBoost, x, GT, -0.5, 0, true",
    "another converter, other, x, LEQ, 0.5, 0, false"
  })
  void anAbsentEntryIsZeroOnlyWhereTheFileShowsThat(
      String library,
      String producer,
      String input,
      String mode,
      String threshold,
      int missingIsTrue,
      boolean isZero,
      @TempDir Path folder)
      throws IOException {
    String text =
        """
        in x FLOAT ?,1; scaled = ai.onnx.ml.Scaler x offset=[1.0] scale=[2.0];
        y = ai.onnx.ml.TreeEnsembleRegressor %s nodes_modes=['BRANCH_%s,'LEAF,'LEAF]
          nodes_values=[%s,0.0,0.0] nodes_missing_value_tracks_true=[%d,0,0]; out y FLOAT
        """;
    Path file = ModelText.write(folder, text.formatted(input, mode, threshold, missingIsTrue));
    UnknownFieldSet.Builder field =
        UnknownFieldSet.newBuilder()
            .mergeLengthDelimitedField(MODEL_PRODUCER, ByteString.copyFromUtf8(producer));
    Files.write(file, field.build().toByteArray(), StandardOpenOption.APPEND);
    assertThat(SparseInputCheck.absentIsZero(OnnxModel.load(file))).as(library).isEqualTo(isZero);
  }
}
