-- What each type of column makes of a value, in strict mode and outside it.

CREATE TABLE t0 (v TINYINT)
INSERT INTO t0 VALUES (127)
    affected 1, id 0
INSERT INTO t0 VALUES (128)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t0 VALUES (-129)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t0 VALUES (1.5)
    affected 1, id 0
INSERT INTO t0 VALUES (2.5e0)
    affected 1, id 0
INSERT INTO t0 VALUES ('12')
    affected 1, id 0
INSERT INTO t0 VALUES (' 1.5e1 ')
    affected 1, id 0
INSERT INTO t0 VALUES ('12x')
    Error 1265 (01000): Data truncated for column 'v' at row 1
INSERT INTO t0 VALUES ('x')
    Error 1366 (HY000): Incorrect integer value: 'x' for column 'v' at row 1
INSERT INTO t0 VALUES ('')
    Error 1366 (HY000): Incorrect integer value: '' for column 'v' at row 1
INSERT INTO t0 VALUES (1e30)
    Error 1264 (22003): Out of range value for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t0 VALUES (127), (128), (-129), (1.5), (2.5e0), ('12'), (' 1.5e1 '), ('12x'), ('x'), (''), (1e30)
    affected 11, id 0
    |Warning|1264|Out of range value for column 'v' at row 2|
    |Warning|1264|Out of range value for column 'v' at row 3|
    |Warning|1265|Data truncated for column 'v' at row 8|
    |Warning|1366|Incorrect integer value: 'x' for column 'v' at row 9|
    |Warning|1366|Incorrect integer value: '' for column 'v' at row 10|
    |Warning|1264|Out of range value for column 'v' at row 11|
SET sql_mode = DEFAULT
SELECT v FROM t0
    v:TINYINT
    |127|
    |2|
    |2|
    |12|
    |15|
    |127|
    |127|
    |-128|
    |2|
    |2|
    |12|
    |15|
    |12|
    |0|
    |0|
    |127|

CREATE TABLE t1 (v BIGINT UNSIGNED)
INSERT INTO t1 VALUES (18446744073709551615)
    affected 1, id 0
INSERT INTO t1 VALUES (18446744073709551616)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t1 VALUES (-1)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t1 VALUES (-0.4)
    Error 1264 (22003): Out of range value for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t1 VALUES (18446744073709551615), (18446744073709551616), (-1), (-0.4)
    affected 4, id 0
    |Warning|1264|Out of range value for column 'v' at row 2|
    |Warning|1264|Out of range value for column 'v' at row 3|
    |Warning|1264|Out of range value for column 'v' at row 4|
SET sql_mode = DEFAULT
SELECT v FROM t1
    v:UNSIGNED BIGINT
    |18446744073709551615|
    |18446744073709551615|
    |18446744073709551615|
    |0|
    |0|

CREATE TABLE t2 (v DECIMAL(5,2))
INSERT INTO t2 VALUES (1.005)
    affected 1, id 0
    |Note|1265|Data truncated for column 'v' at row 1|
INSERT INTO t2 VALUES (-1.005)
    affected 1, id 0
    |Note|1265|Data truncated for column 'v' at row 1|
INSERT INTO t2 VALUES (999.995)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t2 VALUES ('1.5x')
    Error 1366 (HY000): Incorrect decimal value: '1.5x' for column 'v' at row 1
INSERT INTO t2 VALUES ('x')
    Error 1366 (HY000): Incorrect decimal value: 'x' for column 'v' at row 1
INSERT INTO t2 VALUES (1e-1)
    affected 1, id 0
INSERT INTO t2 VALUES (-1000)
    Error 1264 (22003): Out of range value for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t2 VALUES (1.005), (-1.005), (999.995), ('1.5x'), ('x'), (1e-1), (-1000)
    affected 7, id 0
    |Note|1265|Data truncated for column 'v' at row 1|
    |Note|1265|Data truncated for column 'v' at row 2|
    |Warning|1264|Out of range value for column 'v' at row 3|
    |Note|1265|Data truncated for column 'v' at row 4|
    |Warning|1366|Incorrect decimal value: 'x' for column 'v' at row 5|
    |Warning|1264|Out of range value for column 'v' at row 7|
SET sql_mode = DEFAULT
SELECT v FROM t2
    v:DECIMAL
    |1.01|
    |-1.01|
    |0.10|
    |1.01|
    |-1.01|
    |999.99|
    |1.50|
    |0.00|
    |0.10|
    |-999.99|

CREATE TABLE t3 (v FLOAT)
INSERT INTO t3 VALUES (1.23456789)
    affected 1, id 0
INSERT INTO t3 VALUES (1e39)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t3 VALUES ('1x')
    Error 1366 (HY000): Incorrect FLOAT value: '1x' for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t3 VALUES (1.23456789), (1e39), ('1x')
    affected 3, id 0
    |Warning|1264|Out of range value for column 'v' at row 2|
    |Warning|1366|Incorrect FLOAT value: '1x' for column 'v' at row 3|
SET sql_mode = DEFAULT
SELECT v FROM t3
    v:FLOAT
    |1.23457|
    |1.23457|
    |3.40282e+38|
    |1|

CREATE TABLE t4 (v CHAR(3))
INSERT INTO t4 VALUES ('ab ')
    affected 1, id 0
INSERT INTO t4 VALUES ('abc  ')
    affected 1, id 0
INSERT INTO t4 VALUES ('abcd')
    Error 1406 (22001): Data too long for column 'v' at row 1
INSERT INTO t4 VALUES (1234)
    Error 1406 (22001): Data too long for column 'v' at row 1
INSERT INTO t4 VALUES (1.5)
    affected 1, id 0
INSERT INTO t4 VALUES ('äöü')
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t4 VALUES ('ab '), ('abc  '), ('abcd'), (1234), (1.5), ('äöü')
    affected 6, id 0
    |Warning|1265|Data truncated for column 'v' at row 3|
    |Warning|1265|Data truncated for column 'v' at row 4|
SET sql_mode = DEFAULT
SELECT v FROM t4
    v:CHAR
    |ab|
    |abc|
    |1.5|
    |äöü|
    |ab|
    |abc|
    |abc|
    |123|
    |1.5|
    |äöü|

CREATE TABLE t5 (v VARCHAR(3))
INSERT INTO t5 VALUES ('ab ')
    affected 1, id 0
INSERT INTO t5 VALUES ('abc  ')
    affected 1, id 0
    |Note|1265|Data truncated for column 'v' at row 1|
INSERT INTO t5 VALUES (_binary'a')
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t5 VALUES ('ab '), ('abc  '), (_binary'a')
    affected 3, id 0
    |Note|1265|Data truncated for column 'v' at row 2|
SET sql_mode = DEFAULT
SELECT v FROM t5
    v:VARCHAR
    |ab |
    |abc|
    |a|
    |ab |
    |abc|
    |a|

CREATE TABLE t6 (v VARCHAR(3) CHARACTER SET latin1)
INSERT INTO t6 VALUES ('é')
    affected 1, id 0
INSERT INTO t6 VALUES ('a€😀')
    Error 1366 (HY000): Incorrect string value: '\xF0\x9F\x98\x80' for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t6 VALUES ('é'), ('a€😀')
    affected 2, id 0
    |Warning|1366|Incorrect string value: '\\xF0\\x9F\\x98\\x80' for column 'v' at row 2|
SET sql_mode = DEFAULT
SELECT v FROM t6
    v:VARCHAR
    |é|
    |é|
    |a€?|

CREATE TABLE t7 (v BINARY(3))
INSERT INTO t7 VALUES ('a')
    affected 1, id 0
INSERT INTO t7 VALUES ('abc ')
    Error 1406 (22001): Data too long for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t7 VALUES ('a'), ('abc ')
    affected 2, id 0
    |Warning|1265|Data truncated for column 'v' at row 2|
SET sql_mode = DEFAULT
SELECT v FROM t7
    v:BINARY
    |a\x00\x00|
    |a\x00\x00|
    |abc|

CREATE TABLE t8 (v DATE)
INSERT INTO t8 VALUES ('2024-02-29')
    affected 1, id 0
INSERT INTO t8 VALUES ('2023-02-29')
    Error 1292 (22007): Incorrect date value: '2023-02-29' for column 'v' at row 1
INSERT INTO t8 VALUES ('24-2-3')
    affected 1, id 0
INSERT INTO t8 VALUES (20240203)
    affected 1, id 0
INSERT INTO t8 VALUES ('0000-00-00')
    Error 1292 (22007): Incorrect date value: '0000-00-00' for column 'v' at row 1
INSERT INTO t8 VALUES ('2024-02-03x')
    Error 1292 (22007): Incorrect date value: '2024-02-03x' for column 'v' at row 1
INSERT INTO t8 VALUES ('soon')
    Error 1292 (22007): Incorrect date value: 'soon' for column 'v' at row 1
INSERT INTO t8 VALUES (240203)
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t8 VALUES ('2024-02-29'), ('2023-02-29'), ('24-2-3'), (20240203), ('0000-00-00'), ('2024-02-03x'), ('soon'), (240203)
    affected 8, id 0
    |Warning|1264|Out of range value for column 'v' at row 2|
    |Warning|1265|Data truncated for column 'v' at row 6|
    |Warning|1265|Data truncated for column 'v' at row 7|
SET sql_mode = DEFAULT
SELECT v FROM t8
    v:DATE
    |2024-02-29|
    |2024-02-03|
    |2024-02-03|
    |2024-02-03|
    |2024-02-29|
    |0000-00-00|
    |2024-02-03|
    |2024-02-03|
    |0000-00-00|
    |2024-02-03|
    |0000-00-00|
    |2024-02-03|

CREATE TABLE t9 (v DATETIME(1))
INSERT INTO t9 VALUES ('2024-12-31 23:59:59.96')
    affected 1, id 0
INSERT INTO t9 VALUES ('2024-02-03T4:5:6')
    affected 1, id 0
INSERT INTO t9 VALUES ('20240203040506.14')
    affected 1, id 0
INSERT INTO t9 VALUES (20240203040506)
    affected 1, id 0
INSERT INTO t9 VALUES ('2024-02-03 04:05:06+02:00')
    affected 1, id 0
INSERT INTO t9 VALUES ('2024-02-03 25:00:00')
    Error 1292 (22007): Incorrect datetime value: '2024-02-03 25:00:00' for column 'v' at row 1
INSERT INTO t9 VALUES ('2024-02-03')
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t9 VALUES ('2024-12-31 23:59:59.96'), ('2024-02-03T4:5:6'), ('20240203040506.14'), (20240203040506), ('2024-02-03 04:05:06+02:00'), ('2024-02-03')
    affected 6, id 0
SET sql_mode = DEFAULT
SELECT v FROM t9
    v:DATETIME
    |2025-01-01 00:00:00.0|
    |2024-02-03 04:05:06.0|
    |2024-02-03 04:05:06.1|
    |2024-02-03 04:05:06.0|
    |2024-02-03 02:05:06.0|
    |2024-02-03 00:00:00.0|
    |2025-01-01 00:00:00.0|
    |2024-02-03 04:05:06.0|
    |2024-02-03 04:05:06.1|
    |2024-02-03 04:05:06.0|
    |2024-02-03 02:05:06.0|
    |2024-02-03 00:00:00.0|

CREATE TABLE t10 (v TIMESTAMP NULL)
INSERT INTO t10 VALUES ('1969-12-31 23:59:59')
    Error 1292 (22007): Incorrect datetime value: '1969-12-31 23:59:59' for column 'v' at row 1
INSERT INTO t10 VALUES ('2038-01-19 03:14:07')
    affected 1, id 0
INSERT INTO t10 VALUES ('2038-01-19 03:14:08')
    Error 1292 (22007): Incorrect datetime value: '2038-01-19 03:14:08' for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t10 VALUES ('1969-12-31 23:59:59'), ('2038-01-19 03:14:07'), ('2038-01-19 03:14:08')
    affected 3, id 0
    |Warning|1264|Out of range value for column 'v' at row 1|
    |Warning|1264|Out of range value for column 'v' at row 3|
SET sql_mode = DEFAULT
SELECT v FROM t10
    v:TIMESTAMP
    |2038-01-19 03:14:07|
    |0000-00-00 00:00:00|
    |2038-01-19 03:14:07|
    |0000-00-00 00:00:00|

CREATE TABLE t11 (v TIME)
INSERT INTO t11 VALUES ('1 2:3:4')
    affected 1, id 0
INSERT INTO t11 VALUES ('-10:20')
    affected 1, id 0
INSERT INTO t11 VALUES (1234)
    affected 1, id 0
INSERT INTO t11 VALUES ('839:00:00')
    Error 1292 (22007): Incorrect time value: '839:00:00' for column 'v' at row 1
INSERT INTO t11 VALUES ('10:61:00')
    Error 1292 (22007): Incorrect time value: '10:61:00' for column 'v' at row 1
INSERT INTO t11 VALUES ('1:2:3.5')
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t11 VALUES ('1 2:3:4'), ('-10:20'), (1234), ('839:00:00'), ('10:61:00'), ('1:2:3.5')
    affected 6, id 0
    |Warning|1264|Out of range value for column 'v' at row 4|
    |Warning|1264|Out of range value for column 'v' at row 5|
SET sql_mode = DEFAULT
SELECT v FROM t11
    v:TIME
    |26:03:04|
    |-10:20:00|
    |00:12:34|
    |01:02:04|
    |26:03:04|
    |-10:20:00|
    |00:12:34|
    |838:59:59|
    |00:00:00|
    |01:02:04|

CREATE TABLE t12 (v YEAR)
INSERT INTO t12 VALUES (0)
    affected 1, id 0
INSERT INTO t12 VALUES ('0')
    affected 1, id 0
INSERT INTO t12 VALUES (69)
    affected 1, id 0
INSERT INTO t12 VALUES (70)
    affected 1, id 0
INSERT INTO t12 VALUES (1900)
    Error 1264 (22003): Out of range value for column 'v' at row 1
INSERT INTO t12 VALUES ('2155')
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t12 VALUES (0), ('0'), (69), (70), (1900), ('2155')
    affected 6, id 0
    |Warning|1264|Out of range value for column 'v' at row 5|
SET sql_mode = DEFAULT
SELECT v FROM t12
    v:YEAR
    |0|
    |2000|
    |2069|
    |1970|
    |2155|
    |0|
    |2000|
    |2069|
    |1970|
    |0|
    |2155|

CREATE TABLE t13 (v BIT(9))
INSERT INTO t13 VALUES (511)
    affected 1, id 0
INSERT INTO t13 VALUES (512)
    Error 1406 (22001): Data too long for column 'v' at row 1
INSERT INTO t13 VALUES ('a')
    affected 1, id 0
SET sql_mode = ''
INSERT INTO t13 VALUES (511), (512), ('a')
    affected 3, id 0
    |Warning|1264|Out of range value for column 'v' at row 2|
SET sql_mode = DEFAULT
SELECT v FROM t13
    v:BIT
    |\x01\xff|
    |\x00a|
    |\x01\xff|
    |\x01\xff|
    |\x00a|

CREATE TABLE t14 (v ENUM('x','y'))
INSERT INTO t14 VALUES ('Y ')
    affected 1, id 0
INSERT INTO t14 VALUES (2)
    affected 1, id 0
INSERT INTO t14 VALUES ('2')
    affected 1, id 0
INSERT INTO t14 VALUES (3)
    Error 1265 (01000): Data truncated for column 'v' at row 1
INSERT INTO t14 VALUES ('z')
    Error 1265 (01000): Data truncated for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t14 VALUES ('Y '), (2), ('2'), (3), ('z')
    affected 5, id 0
    |Warning|1265|Data truncated for column 'v' at row 4|
    |Warning|1265|Data truncated for column 'v' at row 5|
SET sql_mode = DEFAULT
SELECT v FROM t14
    v:ENUM
    |y|
    |y|
    |y|
    |y|
    |y|
    |y|
    ||
    ||

CREATE TABLE t15 (v SET('x','y'))
INSERT INTO t15 VALUES ('y,X')
    affected 1, id 0
INSERT INTO t15 VALUES ('')
    affected 1, id 0
INSERT INTO t15 VALUES (3)
    affected 1, id 0
INSERT INTO t15 VALUES (4)
    Error 1265 (01000): Data truncated for column 'v' at row 1
INSERT INTO t15 VALUES ('x,z')
    Error 1265 (01000): Data truncated for column 'v' at row 1
SET sql_mode = ''
INSERT INTO t15 VALUES ('y,X'), (''), (3), (4), ('x,z')
    affected 5, id 0
    |Warning|1265|Data truncated for column 'v' at row 4|
    |Warning|1265|Data truncated for column 'v' at row 5|
SET sql_mode = DEFAULT
SELECT v FROM t15
    v:SET
    |x,y|
    ||
    |x,y|
    |x,y|
    ||
    |x,y|
    ||
    |x|

CREATE TABLE t16 (v JSON)
INSERT INTO t16 VALUES ('{"b": 1,  "a": [true]}')
    affected 1, id 0
INSERT INTO t16 VALUES ('{')
    Error 3140 (22032): Invalid JSON text
SELECT v FROM t16
    v:JSON
    |{\"a\": [true], \"b\": 1}|

CREATE TABLE required (v INT NOT NULL, s CHAR(1) NOT NULL)
SET sql_mode = ''
INSERT INTO required VALUES (NULL, 'a')
    Error 1048 (23000): Column 'v' cannot be null
INSERT INTO required (v) VALUES (NULL), (1)
    affected 2, id 0
    |Warning|1048|Column 'v' cannot be null|
    |Warning|1364|Field 's' doesn't have a default value|
SET sql_mode = DEFAULT
SELECT * FROM required
    v:INT, s:CHAR
    |0||
    |1||

CREATE TABLE zoned (at TIMESTAMP NOT NULL, PRIMARY KEY (at))
SET time_zone = '+02:00'
INSERT INTO zoned VALUES ('2024-01-01 01:00:00')
    affected 1, id 0
INSERT INTO zoned VALUES ('2024-01-01 01:00:00')
    Error 1062 (23000): Duplicate entry '2024-01-01 01:00:00' for key 'zoned.PRIMARY'
SELECT at FROM zoned WHERE at = '2024-01-01 01:00:00'
    at:TIMESTAMP
    |2024-01-01 01:00:00|
SET time_zone = '+00:00'
SELECT at FROM zoned WHERE at < '2024-01-01'
    at:TIMESTAMP
    |2023-12-31 23:00:00|
