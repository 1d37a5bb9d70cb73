# tests/system/test_record_schemas.py runs this program, so it is built with the unit tests.
SCHEMA_PRINTER := $(OUT)/tests/schemas/print_schemas

unit: | $(SCHEMA_PRINTER)

$(SCHEMA_PRINTER): %: %.o $(OUT)/libchronicles.a
	$(LINK) -o $@ $^ $(LDLIBS)

-include $(SCHEMA_PRINTER).d
