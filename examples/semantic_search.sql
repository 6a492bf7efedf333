-- Embeds a table of texts, and finds the two nearest for each question. It runs on every version of Spark.
-- Download https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2 to where you start spark-sql, and paste this.

CREATE TEMPORARY VIEW docs(id, body) AS VALUES
  (1, 'Refunds reach your card within five working days.'),
  (2, 'Our warehouse ships orders every morning.'),
  (3, 'Reset your password from the sign-in page.'),
  (4, 'You may return any item within thirty days.');

CREATE TABLE embedded USING parquet AS
  SELECT id, body, embed_text('all-MiniLM-L6-v2', body) AS embedding FROM docs;

CREATE TEMPORARY VIEW questions AS
  SELECT question, embed_text('all-MiniLM-L6-v2', question) AS embedding
  FROM VALUES ('How do I get my money back?'), ('When will my parcel be sent?') AS asked(question);

SELECT question, body, round(score, 2) AS similarity
  FROM nearest_join(TABLE(questions), TABLE(embedded), 'embedding', 'embedding', 2, 'cosine')
  ORDER BY question, similarity DESC;
