# The viewer's files go into the binary. Building them needs no Node; only `make lint` does.
CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
CHART_JS_LICENCE ?= /usr/share/doc/libjs-chart.js/copyright

EMBEDDED += $(sort $(wildcard web/*.html web/*.svg web/*.js web/*/*.js web/*/*.css))
EMBEDDED += build/web/chart.min.js

# The licence asks to travel with every copy, so it goes in front of the code.
build/web/chart.min.js: $(CHART_JS) $(CHART_JS_LICENCE)
	@mkdir -p $(@D)
	{ sed 's|^|// |' $(CHART_JS_LICENCE) && sed '/^\/\/# sourceMappingURL=/d' $(CHART_JS); } >$@

TYPE_INPUTS += build/generated/openapi.d.ts
build/generated/openapi.d.ts: handlers/openapi.json $(NODE_TOOLS)
	$(NODE_BIN)/openapi-typescript $< -o $@
