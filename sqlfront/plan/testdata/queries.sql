-- Grouping, sorting, limits, joins and locking clauses.
CREATE TABLE sale (shop INT, id INT, item INT, qty INT, price DECIMAL(8,2), note VARCHAR(10), PRIMARY KEY (shop, id), KEY by_item (item, qty))
CREATE TABLE item (id INT, name VARCHAR(10), weight DOUBLE, PRIMARY KEY (id), UNIQUE KEY name (name))
CREATE TABLE tag (word VARCHAR(10), code DECIMAL(4,1))
INSERT INTO sale VALUES (1,1,1,2,1.10,'Ann'), (1,2,2,1,2.25,'ann'), (1,3,1,5,1.15,'Bob'), (2,1,3,NULL,9.99,NULL), (2,2,NULL,4,0.01,'bob'), (3,1,9,4,5.00,'Çy')
    affected 6, id 0
INSERT INTO item VALUES (1,'nail',0.5), (2,'Screw',0.25), (3,'bolt',NULL), (4,NULL,8)
    affected 4, id 0
INSERT INTO tag VALUES ('NAIL',1.0), ('screw',2.5), ('nail',3.0), (NULL,NULL)
    affected 4, id 0
SELECT COUNT(*), COUNT(qty), SUM(qty), AVG(qty), SUM(price), AVG(price), MIN(note), MAX(price), SUM(qty * price), AVG(qty) * 3 FROM sale
    COUNT(*):BIGINT, COUNT(qty):BIGINT, SUM(qty):DECIMAL, AVG(qty):DECIMAL, SUM(price):DECIMAL, AVG(price):DECIMAL, MIN(note):VARCHAR, MAX(price):DECIMAL, SUM(qty * price):DECIMAL, AVG(qty) * 3:DECIMAL
    |6|5|16|3.2000|19.50|3.250000|Ann|9.99|30.24|9.6000|
SELECT COUNT(*), SUM(qty), AVG(price), MIN(note) FROM sale WHERE shop = 9
    COUNT(*):BIGINT, SUM(qty):DECIMAL, AVG(price):DECIMAL, MIN(note):VARCHAR
    |0|NULL|NULL|NULL|
SELECT COUNT(DISTINCT note), COUNT(DISTINCT shop, item), SUM(DISTINCT qty), AVG(DISTINCT qty), COUNT(DISTINCT (item)) n FROM sale
    COUNT(DISTINCT note):BIGINT, COUNT(DISTINCT shop, item):BIGINT, SUM(DISTINCT qty):DECIMAL, AVG(DISTINCT qty):DECIMAL, n:BIGINT
    |3|4|12|3.0000|4|
SELECT SUM(weight), AVG(weight), MAX(weight) FROM item
    SUM(weight):DOUBLE, AVG(weight):DOUBLE, MAX(weight):DOUBLE
    |8.75|2.9166666666666665|8|
SELECT shop, SUM(price) total FROM sale GROUP BY shop HAVING total > 4.5 AND COUNT(*) < 3 ORDER BY total DESC
    shop:INT, total:DECIMAL
    |2|10.00|
    |3|5.00|
SELECT note, COUNT(*) FROM sale GROUP BY note ORDER BY 2 DESC, 1
    note:VARCHAR, COUNT(*):BIGINT
    |Ann|2|
    |Bob|2|
    |NULL|1|
    |Çy|1|
SELECT qty % 2 AS odd, MAX(id) FROM sale GROUP BY odd ORDER BY odd
    odd:BIGINT, MAX(id):INT
    |NULL|1|
    |0|2|
    |1|3|
SELECT qty + 1, COUNT(*) FROM sale GROUP BY qty + 1 ORDER BY SUM(price) LIMIT 2
    qty + 1:BIGINT, COUNT(*):BIGINT
    |3|1|
    |6|1|
SELECT shop FROM sale WHERE shop = 9 GROUP BY shop
    shop:INT
SELECT i.name, COUNT(s.id) FROM item i LEFT JOIN sale s ON s.item = i.id GROUP BY i.id ORDER BY i.id
    name:VARCHAR, COUNT(s.id):BIGINT
    |nail|2|
    |Screw|1|
    |bolt|1|
    |NULL|0|
SELECT DISTINCT note FROM sale ORDER BY note
    note:VARCHAR
    |NULL|
    |Ann|
    |Bob|
    |Çy|
SELECT DISTINCT shop, qty FROM sale ORDER BY shop DESC, 2 LIMIT 1, 3
    shop:INT, qty:INT
    |2|NULL|
    |2|4|
    |1|1|
SELECT DISTINCT note FROM sale WHERE shop = 1
    note:VARCHAR
    |Ann|
    |Bob|
SELECT id AS shop, shop AS id FROM sale ORDER BY shop, id DESC
    shop:INT, id:INT
    |1|3|
    |1|2|
    |1|1|
    |2|2|
    |2|1|
    |3|1|
SELECT qty AS q FROM sale HAVING q > 2 ORDER BY q
    q:INT
    |4|
    |4|
    |5|
SELECT shop, id FROM sale ORDER BY shop DESC, id DESC LIMIT 2 OFFSET 1
    shop:INT, id:INT
    |2|2|
    |2|1|
SELECT shop, id FROM sale ORDER BY qty, price DESC LIMIT 3
    shop:INT, id:INT
    |2|1|
    |1|2|
    |1|1|
SELECT id FROM sale LIMIT 0
    id:INT
SELECT id FROM sale WHERE shop = 1 ORDER BY id LIMIT 1 FOR UPDATE
    id:INT
    |1|
SELECT id FROM sale WHERE item = 1 ORDER BY qty DESC FOR SHARE NOWAIT
    id:INT
    |3|
    |1|
SELECT id FROM item WHERE name = 'SCREW' LOCK IN SHARE MODE
    id:INT
    |2|
SELECT id FROM item WHERE id IN (3, 1, 3) ORDER BY id FOR UPDATE SKIP LOCKED
    id:INT
    |1|
    |3|
SELECT shop, id FROM sale WHERE (shop, id) IN ((2, 2), (1, 3), (7, 7)) ORDER BY shop
    shop:INT, id:INT
    |1|3|
    |2|2|
SELECT shop, id FROM sale WHERE item BETWEEN 1 AND 1 OR item BETWEEN 3 AND 9 OR item IS NULL ORDER BY 1, 2
    shop:INT, id:INT
    |1|1|
    |1|3|
    |2|1|
    |2|2|
    |3|1|
SELECT name FROM item WHERE name LIKE 's%'
    name:VARCHAR
    |Screw|
SELECT s.id, i.name FROM sale s, item i WHERE s.shop = 1 AND i.id = s.item AND i.weight > 0.3 ORDER BY s.id
    id:INT, name:VARCHAR
    |1|nail|
    |3|nail|
SELECT s.shop, s.id, i.name FROM sale s LEFT JOIN item i ON i.id = s.item AND i.weight > 0.3 ORDER BY 1, 2
    shop:INT, id:INT, name:VARCHAR
    |1|1|nail|
    |1|2|NULL|
    |1|3|nail|
    |2|1|NULL|
    |2|2|NULL|
    |3|1|NULL|
SELECT s.shop, s.id FROM sale s LEFT JOIN item i ON i.id = s.item WHERE i.id IS NULL ORDER BY 1, 2
    shop:INT, id:INT
    |2|2|
    |3|1|
SELECT i.id, t.code FROM item i JOIN tag t ON t.word = i.name ORDER BY 1, 2
    id:INT, code:DECIMAL
    |1|1.0|
    |1|3.0|
    |2|2.5|
SELECT t.word, s.id FROM sale s RIGHT JOIN tag t ON t.code = s.qty ORDER BY t.code, s.id
    word:VARCHAR, id:INT
    |NULL|NULL|
    |NAIL|2|
    |screw|NULL|
    |nail|NULL|
SELECT a.word, b.word FROM tag a JOIN tag b ON a.code < b.code ORDER BY a.code, b.code
    word:VARCHAR, word:VARCHAR
    |NAIL|screw|
    |NAIL|nail|
    |screw|nail|
SELECT i.id, s.id, t.code FROM item i LEFT JOIN sale s ON s.item = i.id LEFT JOIN tag t ON t.code = s.id ORDER BY 1, 2, 3
    id:INT, id:INT, code:DECIMAL
    |1|1|1.0|
    |1|3|3.0|
    |2|2|NULL|
    |3|1|1.0|
    |4|NULL|NULL|
SELECT COUNT(*) FROM sale, item, tag
    COUNT(*):BIGINT
    |96|
SELECT * FROM item JOIN sale USING (id) WHERE shop = 2 ORDER BY id
    id:INT, name:VARCHAR, weight:DOUBLE, shop:INT, item:INT, qty:INT, price:DECIMAL, note:VARCHAR
    |1|nail|0.5|2|3|NULL|9.99|NULL|
    |2|Screw|0.25|2|NULL|4|0.01|bob|
SELECT * FROM tag
    word:VARCHAR, code:DECIMAL
    |NAIL|1.0|
    |screw|2.5|
    |nail|3.0|
    |NULL|NULL|
SELECT MIN(qty) FROM sale WHERE item = 3
    MIN(qty):INT
    |NULL|
SELECT MAX(id) FROM sale WHERE shop = 2
    MAX(id):INT
    |2|
SELECT MIN(name) FROM item
    MIN(name):VARCHAR
    |bolt|
SELECT shop, id FROM sale s FORCE INDEX (by_item) WHERE item < 3
    shop:INT, id:INT
    |1|1|
    |1|3|
    |1|2|
SELECT shop, id FROM sale IGNORE INDEX (by_item) WHERE item < 3
    shop:INT, id:INT
    |1|1|
    |1|2|
    |1|3|
