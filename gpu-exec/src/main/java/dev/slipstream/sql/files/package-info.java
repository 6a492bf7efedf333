/** Internal. Reads a model's files on the driver, and broadcasts them. */
package dev.slipstream.sql.files;
