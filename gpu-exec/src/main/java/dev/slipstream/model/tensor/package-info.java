/** Internal. The values that pass between Spark, the engines and a model. */
package dev.slipstream.model.tensor;
