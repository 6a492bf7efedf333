/** Fits the inputs and outputs that converters write to tensors with a row for each row. */
package dev.slipstream.model.ports;
