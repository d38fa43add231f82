-- Keys, defaults, checks, AUTO_INCREMENT, upserts and counts.
CREATE TABLE t (id INT AUTO_INCREMENT, u VARCHAR(10), k INT NOT NULL DEFAULT 5, n INT, PRIMARY KEY (id), UNIQUE KEY u (u), KEY k (k), CONSTRAINT small CHECK (n < 100))
INSERT INTO t (u) VALUES ('a'), ('b')
    affected 2, id 1
INSERT INTO t VALUES (10, 'c', DEFAULT, 1), (NULL, 'd', 1, 2)
    affected 2, id 11
INSERT INTO t VALUES (20, NULL, 2, 3)
    affected 1, id 20
INSERT INTO t VALUES (0, NULL, 2, 3)
    affected 1, id 21
INSERT INTO t SET id = 30, u = 'A'
    Error 1062 (23000): Duplicate entry 'A' for key 't.u'
INSERT INTO t (id, u) VALUES (31, 'x'), (31, 'y')
    Error 1062 (23000): Duplicate entry '31' for key 't.PRIMARY'
INSERT INTO t (id, n) VALUES (32, 100)
    Error 3819 (HY000): Check constraint 'small' is violated.
INSERT INTO t (id, k) VALUES (33, NULL)
    Error 1048 (23000): Column 'k' cannot be null
INSERT IGNORE INTO t (id, u, k, n) VALUES (40, 'B', 1, 1), (41, 'e', NULL, 1), (42, 'f', 1, 200), (1, 'g', 1, 1)
    affected 1, id 1
    |Warning|1062|Duplicate entry 'B' for key 't.u'|
    |Warning|1048|Column 'k' cannot be null|
    |Warning|3819|Check constraint 'small' is violated.|
    |Warning|1062|Duplicate entry '1' for key 't.PRIMARY'|
INSERT INTO t (id, u, n) VALUES (50, 'a', 7) ON DUPLICATE KEY UPDATE n = 7, k = k + 1
    affected 2, id 1
INSERT INTO t (id, u, n) VALUES (1, 'a', 7) AS new ON DUPLICATE KEY UPDATE n = new.n
    affected 0, id 0
INSERT INTO t (id, u, n) VALUES (51, 'h', 1), (52, 'H', 2) AS new ON DUPLICATE KEY UPDATE n = t.n + new.n
    affected 3, id 51
INSERT INTO t (id, u) VALUES (1, 'z') ON DUPLICATE KEY UPDATE u = 'b'
    Error 1062 (23000): Duplicate entry 'b' for key 't.u'
REPLACE INTO t VALUES (2, 'c', 9, 9)
    affected 3, id 2
REPLACE INTO t VALUES (2, 'c', 9, 9)
    affected 2, id 2
REPLACE INTO t VALUES (60, 'i', 9, 9)
    affected 1, id 60
SELECT * FROM t ORDER BY id
    id:INT, u:VARCHAR, k:INT, n:INT
    |1|a|6|7|
    |2|c|9|9|
    |11|d|1|2|
    |20|NULL|2|3|
    |21|NULL|2|3|
    |41|e|0|1|
    |51|h|5|3|
    |60|i|9|9|
UPDATE t SET k = k + 1, n = k WHERE id = 1
    affected 1, id 0
UPDATE t SET n = n WHERE id = 1
    affected 0, id 0
UPDATE t SET u = 'A' WHERE u = 'a'
    affected 1, id 0
UPDATE t SET k = k + 10 WHERE k > 1
    affected 6, id 0
UPDATE t SET id = id + 1 WHERE id IN (20, 21)
    Error 1062 (23000): Duplicate entry '21' for key 't.PRIMARY'
UPDATE t SET id = id + 1 WHERE id IN (20, 21) ORDER BY id DESC
    affected 2, id 0
UPDATE t SET u = 'same' WHERE id < 3
    Error 1062 (23000): Duplicate entry 'same' for key 't.u'
UPDATE IGNORE t SET u = 'same' WHERE id < 3
    affected 1, id 0
    |Warning|1062|Duplicate entry 'same' for key 't.u'|
UPDATE t SET n = n * 50 WHERE id < 30
    Error 3819 (HY000): Check constraint 'small' is violated.
UPDATE t SET n = 1 / 0 WHERE id = 1
    Error 1365 (22012): Division by 0
UPDATE t SET k = NULL WHERE id = 1
    Error 1048 (23000): Column 'k' cannot be null
UPDATE t SET k = DEFAULT, n = NULL ORDER BY n DESC, id LIMIT 2
    affected 2, id 0
UPDATE t SET id = 100 WHERE id = 60
    affected 1, id 0
INSERT INTO t () VALUES ()
    affected 1, id 101
DELETE FROM t WHERE k = 12 ORDER BY id DESC LIMIT 1
    affected 1, id 0
DELETE FROM t WHERE u = 1
    Error 1292 (22007): Truncated incorrect DOUBLE value: 'same'
SELECT * FROM t ORDER BY id
    id:INT, u:VARCHAR, k:INT, n:INT
    |1|same|17|7|
    |2|c|5|NULL|
    |11|d|1|2|
    |21|NULL|12|3|
    |41|e|0|1|
    |51|h|15|3|
    |100|i|5|NULL|
    |101|NULL|5|NULL|
SELECT id, k FROM t WHERE k > 0 ORDER BY k, id
    id:INT, k:INT
    |11|1|
    |2|5|
    |100|5|
    |101|5|
    |21|12|
    |51|15|
    |1|17|
SELECT id, u FROM t WHERE u >= '' ORDER BY u
    id:INT, u:VARCHAR
    |2|c|
    |11|d|
    |41|e|
    |51|h|
    |100|i|
    |1|same|
DELETE FROM t
    affected 8, id 0
SELECT COUNT(*) FROM t WHERE k > 0
    COUNT(*):BIGINT
    |0|
CREATE TABLE pair (a INT, b VARCHAR(10), v INT NOT NULL, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, PRIMARY KEY (a, b(2)))
INSERT INTO pair (a, b, v) VALUES (1, 'abc', 0)
    affected 1, id 0
INSERT INTO pair (a, b, v) VALUES (1, 'ABd', 0)
    Error 1062 (23000): Duplicate entry '1-AB' for key 'pair.PRIMARY'
INSERT INTO pair (a, b) VALUES (2, 'x')
    Error 1364 (HY000): Field 'v' doesn't have a default value
REPLACE INTO pair (a, b, v) VALUES (1, 'abc', 0)
    affected 1, id 0
UPDATE pair SET v = 0
    affected 0, id 0
SELECT at IS NULL FROM pair WHERE a = 1 AND b = 'abc'
    at IS NULL:BIGINT
    |1|
UPDATE pair SET v = 1
    affected 1, id 0
SELECT at IS NULL FROM pair WHERE a = 1 AND b = 'abc'
    at IS NULL:BIGINT
    |0|
SELECT v FROM pair WHERE a = 1 AND b = 'abd'
    v:INT
CREATE TABLE bag (v INT)
INSERT INTO bag VALUES (2), (1), (2)
    affected 3, id 0
UPDATE bag SET v = 3 WHERE v = 2 LIMIT 1
    affected 1, id 0
SELECT v FROM bag
    v:INT
    |3|
    |1|
    |2|
