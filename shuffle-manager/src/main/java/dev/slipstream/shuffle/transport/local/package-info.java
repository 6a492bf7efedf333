/** Reading the shuffle files of executors on this host. */
package dev.slipstream.shuffle.transport.local;
