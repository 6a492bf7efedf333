-- Embeds a table of texts, finds the three nearest for each question, and reranks those. It runs on every version of Spark.
-- Download these to where you start spark-sql, and paste this:
--   https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2
--   https://huggingface.co/cross-encoder/ms-marco-MiniLM-L6-v2

CREATE TEMPORARY VIEW docs(id, body) AS VALUES
  (1, 'Refunds reach your card within five working days.'),
  (2, 'Orders are sent out on the next working day.'),
  (3, 'Reset your password from the sign-in page.'),
  (4, 'You may return any item within thirty days.');

CREATE TABLE embedded USING parquet AS
  SELECT id, body, embed_text('all-MiniLM-L6-v2', body) AS embedding FROM docs;

CREATE TEMPORARY VIEW questions AS
  SELECT question, embed_text('all-MiniLM-L6-v2', question) AS embedding
  FROM VALUES ('How do I get my money back?'), ('When will my parcel be sent?') AS asked(question);

CREATE TEMPORARY VIEW candidates AS
  SELECT question, body, score AS similarity, rerank_text('ms-marco-MiniLM-L6-v2', question, body) AS relevance
  FROM nearest_join(TABLE(questions), TABLE(embedded), 'embedding', 'embedding', 3, 'cosine');

SELECT question, body, round(similarity, 2) AS similarity, round(relevance, 1) AS relevance
  FROM candidates
  ORDER BY question, candidates.relevance DESC;
