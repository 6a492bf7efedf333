/** The plugin that Spark loads. */
package dev.slipstream;
