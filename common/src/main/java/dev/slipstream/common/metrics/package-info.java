/** Internal. What an executor counts and notes for the driver. */
package dev.slipstream.common.metrics;
