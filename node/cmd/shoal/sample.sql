-- A made-up fishing harbour. Running this twice does no harm.
CREATE DATABASE IF NOT EXISTS harbour;
USE harbour;

CREATE TABLE IF NOT EXISTS boats (
  id       INT PRIMARY KEY AUTO_INCREMENT,
  name     VARCHAR(40) NOT NULL UNIQUE,
  length_m DECIMAL(4, 1) NOT NULL,
  built    INT NOT NULL
);

CREATE TABLE IF NOT EXISTS species (
  id           INT PRIMARY KEY AUTO_INCREMENT,
  name         VARCHAR(40) NOT NULL UNIQUE,
  price_per_kg DECIMAL(6, 2) NOT NULL
);

CREATE TABLE IF NOT EXISTS landings (
  id         INT PRIMARY KEY AUTO_INCREMENT,
  boat_id    INT NOT NULL,
  species_id INT NOT NULL,
  landed     DATE NOT NULL,
  weight_kg  INT NOT NULL,
  KEY by_boat (boat_id, landed)
);

BEGIN;

REPLACE INTO boats VALUES
  (1, 'Morning Tide', 14.5, 1998),
  (2, 'Grey Petrel', 21.0, 2011),
  (3, 'Second Wind', 9.8, 1984),
  (4, 'Sjøstjerna', 17.2, 2019);

REPLACE INTO species VALUES
  (1, 'herring', 0.85),
  (2, 'mackerel', 1.60),
  (3, 'cod', 4.20),
  (4, 'haddock', 2.75),
  (5, 'turbot', 16.00);

REPLACE INTO landings VALUES
  (1, 1, 3, '2025-03-03', 640),
  (2, 1, 4, '2025-03-03', 310),
  (3, 2, 1, '2025-03-03', 9200),
  (4, 3, 5, '2025-03-04', 38),
  (5, 4, 2, '2025-03-04', 4100),
  (6, 2, 2, '2025-03-05', 6750),
  (7, 1, 3, '2025-03-06', 720),
  (8, 3, 3, '2025-03-06', 145),
  (9, 4, 1, '2025-03-06', 5300),
  (10, 2, 1, '2025-03-07', 11400),
  (11, 3, 5, '2025-03-07', 52),
  (12, 4, 4, '2025-03-08', 880);

COMMIT;
