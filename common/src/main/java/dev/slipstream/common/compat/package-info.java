/** Internal. The calls into Spark whose form differs between its versions. */
package dev.slipstream.common.compat;
