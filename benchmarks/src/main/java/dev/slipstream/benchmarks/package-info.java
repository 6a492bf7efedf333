/** The benchmark and the demo. */
package dev.slipstream.benchmarks;
