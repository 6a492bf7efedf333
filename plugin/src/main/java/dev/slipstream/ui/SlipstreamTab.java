package dev.slipstream.ui;

import dev.slipstream.common.compat.CompatWebUiPage;
import dev.slipstream.report.UiSnapshot;
import java.util.function.Supplier;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.ui.SparkUITab;

/** The tab. Spark names it after this prefix. */
public final class SlipstreamTab extends SparkUITab {
  private SlipstreamTab(SparkUI ui) {
    super(ui, "slipstream");
  }

  public static void attach(SparkUI ui, Supplier<UiSnapshot> source) {
    SlipstreamTab tab = new SlipstreamTab(ui);
    tab.attachPage(new CompatWebUiPage(tab, () -> SlipstreamPage.render(source.get())));
    ui.attachTab(tab);
  }
}
