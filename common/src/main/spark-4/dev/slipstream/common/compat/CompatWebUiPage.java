package dev.slipstream.common.compat;

import jakarta.servlet.http.HttpServletRequest;
import java.util.function.Supplier;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.WebUIPage;
import scala.collection.immutable.Seq;
import scala.xml.Node;

/** A tab's only page, on Spark 4's servlet API. */
public final class CompatWebUiPage extends WebUIPage {
  private final SparkUiFrame frame;

  public CompatWebUiPage(SparkUITab tab, Supplier<String> body) {
    super("");
    frame = new SparkUiFrame(tab, body);
  }

  @Override
  public Seq<Node> render(HttpServletRequest request) {
    return frame.render(request);
  }
}
