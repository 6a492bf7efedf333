/**
 * Internal. Text embeddings: a sentence-transformers folder, its tokenizer, and batches by length.
 */
package dev.slipstream.model.text;
