/** Internal. The settings: each is declared once, and parsed into records. */
package dev.slipstream.common.conf;
