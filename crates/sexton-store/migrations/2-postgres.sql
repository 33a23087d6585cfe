-- A node of format 1 checks the format only when it starts. One that is still running would go on
-- deciding, and drop the fields that it does not know. This fails each of its transactions, with
-- an error that it logs and keeps retrying. Later releases check `formats` in every transaction.
CREATE FUNCTION refuse_format_1() RETURNS TABLE (id TEXT, epoch BIGINT) LANGUAGE plpgsql AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING MESSAGE =
        'the database has a newer format than this Sexton knows, so it decides nothing; upgrade Sexton';
END $$;
CREATE VIEW installation AS SELECT * FROM refuse_format_1();

-- Large files are mostly compressed already, and trying again would take the database's time.
ALTER TABLE content_parts ALTER COLUMN bytes SET STORAGE EXTERNAL;
