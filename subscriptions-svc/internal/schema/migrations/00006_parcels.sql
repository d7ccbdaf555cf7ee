-- +goose Up
-- The directory that resolves bare parcel numbers. The codes have their leading zeros.
CREATE TABLE parcels (
    number text COLLATE "C" NOT NULL,
    state  text COLLATE "C" NOT NULL,
    county text COLLATE "C" NOT NULL,
    PRIMARY KEY (number, state, county)
);
