/** The benchmark and the demo, and the means to run a Spark application with no Spark install. */
package dev.slipstream.benchmarks;
