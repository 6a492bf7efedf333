package dev.slipstream.ui;

import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.text.StringEscapeUtils;

/** Markup that is safe to put in a page. Text becomes that only by being escaped. */
final class SafeHtml {
  static final SafeHtml EMPTY = new SafeHtml("");

  private final String markup;

  private SafeHtml(String markup) {
    this.markup = markup;
  }

  /** Fills the pattern, which is ours, with the values. All but markup and numbers is escaped. */
  @SuppressWarnings("AnnotateFormatMethod")
  static SafeHtml of(String pattern, Object... values) {
    Object[] safe = Stream.of(values).map(SafeHtml::escaped).toArray();
    return new SafeHtml(String.format(Locale.ROOT, pattern, safe));
  }

  private static Object escaped(Object value) {
    return value instanceof SafeHtml || value instanceof Number
        ? value
        : StringEscapeUtils.escapeXml10(value.toString());
  }

  static SafeHtml join(Stream<SafeHtml> parts) {
    return new SafeHtml(parts.map(SafeHtml::toString).collect(Collectors.joining()));
  }

  static SafeHtml each(String pattern, List<?> values) {
    return join(values.stream().map(value -> of(pattern, value)));
  }

  static SafeHtml table(String id, List<String> headings, Stream<List<?>> rows) {
    return of(
        "<table id='%s' class='table table-bordered table-sm'><thead><tr>%s</tr></thead><tbody>%s</tbody></table>",
        id,
        each("<th>%s</th>", headings),
        join(rows.map(row -> of("<tr>%s</tr>", each("<td>%s</td>", row)))));
  }

  @Override
  public String toString() {
    return markup;
  }
}
