package dev.slipstream.harness;

import io.trino.tpch.TpchColumn;
import io.trino.tpch.TpchEntity;
import io.trino.tpch.TpchTable;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** TPC-H's tables and queries, from Trino's generator. */
public final class Tpch {
  private static final int MIN_FILES_PER_TABLE = 8;

  private Tpch() {}

  /** Makes each table a view of Parquet files in the folder, and writes those that are missing. */
  public static void createViews(
      SparkSession spark, String folder, double scale, Consumer<String> progress)
      throws IOException {
    for (TpchTable<?> table : TpchTable.getTables()) {
      Path files = new Path(folder, table.getTableName());
      if (!files
          .getFileSystem(spark.sparkContext().hadoopConfiguration())
          .exists(new Path(files, "_SUCCESS"))) {
        progress.accept("generating " + table.getTableName());
        generate(spark, table, scale).write().mode("overwrite").parquet(files.toString());
      }
      spark
          .read()
          .schema(schemaOf(table))
          .parquet(files.toString())
          .createOrReplaceTempView(table.getTableName());
    }
  }

  /** Takes a name such as {@code q18}. */
  public static String query(String name) throws IOException {
    try (InputStream text = TpchTable.class.getResourceAsStream("queries/" + name + ".sql")) {
      if (text == null) {
        throw new IllegalArgumentException("there is no job called " + name);
      }
      // Query 6 has Trino's literals. Query 15 begins by making a view, which would outlast the
      // run.
      return new String(text.readAllBytes(), StandardCharsets.UTF_8)
          .replaceAll("decimal '([\\d.]+)'", "$1")
          .replaceFirst("CREATE OR REPLACE VIEW (\\w+) AS([^;]*);", "WITH $1 AS ($2)");
    }
  }

  private static Dataset<Row> generate(SparkSession spark, TpchTable<?> table, double scale) {
    String name = table.getTableName();
    int parts = (int) Math.max(MIN_FILES_PER_TABLE, scale);
    JavaRDD<Row> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(IntStream.rangeClosed(1, parts).boxed().toList(), parts)
            .flatMap(part -> rowsOf(TpchTable.getTable(name), scale, part, parts).iterator());
    return spark.createDataFrame(rows, schemaOf(table));
  }

  private static StructType schemaOf(TpchTable<?> table) {
    StructType schema = new StructType();
    for (TpchColumn<?> column : table.getColumns()) {
      DataType type =
          switch (column.getType().getBase()) {
            case IDENTIFIER -> DataTypes.LongType;
            case INTEGER -> DataTypes.IntegerType;
            case DATE -> DataTypes.DateType;
            // As the specification has it. Sums of doubles would depend on the order of the rows.
            case DOUBLE -> DataTypes.createDecimalType(12, 2);
            case VARCHAR -> DataTypes.StringType;
          };
      schema = schema.add(column.getColumnName(), type);
    }
    return schema;
  }

  private static <E extends TpchEntity> Stream<Row> rowsOf(
      TpchTable<E> table, double scale, int part, int parts) {
    return StreamSupport.stream(table.createGenerator(scale, part, parts).spliterator(), false)
        .map(
            entity ->
                RowFactory.create(
                    table.getColumns().stream().map(column -> valueOf(column, entity)).toArray()));
  }

  private static <E extends TpchEntity> Object valueOf(TpchColumn<E> column, E entity) {
    return switch (column.getType().getBase()) {
      case IDENTIFIER -> column.getIdentifier(entity);
      case INTEGER -> column.getInteger(entity);
      case DATE -> LocalDate.ofEpochDay(column.getDate(entity));
      case DOUBLE -> BigDecimal.valueOf(column.getDouble(entity)).setScale(2, RoundingMode.HALF_UP);
      case VARCHAR -> column.getString(entity);
    };
  }
}
