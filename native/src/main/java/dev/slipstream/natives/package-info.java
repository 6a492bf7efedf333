/** Internal. Memory shared between processes, and the loader of the libraries in the jar. */
package dev.slipstream.natives;
