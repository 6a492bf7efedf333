/**
 * The one interface through which a reader gets frames. Each way to get them is a package below.
 */
package dev.slipstream.shuffle.transport;
