-- Finds the words of `graph_vocabulary` that have the same stem.

CREATE VIRTUAL TABLE graph_stems USING fts5(word, tokenize = 'porter unicode61');
CREATE TRIGGER graph_stem AFTER INSERT ON graph_vocabulary BEGIN INSERT INTO graph_stems VALUES (new.word); END;
CREATE TRIGGER graph_unstem AFTER DELETE ON graph_vocabulary
BEGIN DELETE FROM graph_stems WHERE graph_stems MATCH '"' || old.word || '"' AND word = old.word; END;
