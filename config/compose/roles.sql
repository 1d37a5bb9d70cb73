-- PostgreSQL's image runs this once, on an empty volume. `migrate` grants the roles their rights.
\getenv owner OWNER_PASSWORD
\getenv reader READER_PASSWORD
\getenv writer WRITER_PASSWORD
CREATE ROLE chronicles LOGIN PASSWORD :'owner';
CREATE ROLE chronicles_reader LOGIN PASSWORD :'reader';
CREATE ROLE chronicles_writer LOGIN PASSWORD :'writer';
ALTER ROLE chronicles_reader SET statement_timeout = '30s';
CREATE DATABASE chronicles OWNER chronicles;
