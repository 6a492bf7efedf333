package dev.slipstream.common.compat;

import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.UIUtils$;
import scala.Function0;
import scala.Option;
import scala.collection.immutable.Seq;
import scala.xml.Node;
import scala.xml.Unparsed;

/** Puts HTML under the header of Spark's UI. */
final class SparkUiFrame {
  /** Spark 4.2 added the last. */
  private final VersionedMethod header =
      VersionedMethod.method(
          UIUtils$.class,
          "headerSparkPage",
          "HttpServletRequest String Function0 SparkUITab Option boolean boolean",
          "boolean");

  private final SparkUITab tab;
  private final Supplier<String> body;

  SparkUiFrame(SparkUITab tab, Supplier<String> body) {
    this.tab = tab;
    this.body = body;
  }

  Seq<Node> render(Object request) {
    Function0<Seq<Node>> content = () -> ScalaCollections.of(List.of(new Unparsed(body.get())));
    // Spark sends the page's toString(), which no other kind of sequence gets right.
    UIUtils$ ui = UIUtils$.MODULE$;
    return (scala.xml.NodeSeq)
        header.call(ui, request, tab.name(), content, tab, Option.empty(), false, false, false);
  }
}
