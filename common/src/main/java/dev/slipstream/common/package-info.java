/** Internal. The settings and counters that every part of the plugin shares. */
package dev.slipstream.common;
