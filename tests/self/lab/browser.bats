#!/usr/bin/env bats
# Tests the layout of the HTML report in Chromium.

load ../e2e/common
load ../e2e/logs

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# expect_page_conditions EXPRESSION...: opens page.html, and checks each JavaScript expression once it has loaded.
expect_page_conditions() {
	local list
	list=$(jq -cn '$ARGS.positional' --args "$@")
	cat page.html - >probe.html <<-EOF
		<script>
		const all = selector => [...document.querySelectorAll(selector)];
		const shown = selector => all(selector).filter(node => node.checkVisibility());
		onload = () => document.title = "false: " + JSON.stringify($list.filter(text => !eval(text)));
		</script>
	EOF
	run --separate-stderr timeout 120 chromium --headless --no-sandbox --disable-gpu --user-data-dir="$PWD/profile" \
		--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --window-size=1400,900 \
		--dump-dom "file://$PWD/probe.html${FRAGMENT-}"
	output=$(grep -m 1 '^<title>' <<<"$output")
	expect_output '<title>false: []</title>'
}

SELF_CONTAINED='!all("[src], link:not([href^=data]), a:not([href^=\"#\"])").length'
FITS_WIDTH='document.documentElement.scrollWidth <= innerWidth'

@test "the report of one run shows its plots, errata and capabilities, and is marked as a model run" {
	boot_qemu --cpu zen3
	"$PMUTEST" report --format html "$LOG" >page.html
	expect_page_conditions "$SELF_CONTAINED" "$FITS_WIDTH" 'shown("p.caution").length == 1' \
		'["skid", "latency"].every(name => shown("figcaption b").some(b => b.innerText == name))' \
		'all("svg").every(svg => svg.querySelector("rect").getBoundingClientRect().width > 0)' \
		'["Errata", "Capabilities"].every(title => shown("h3").some(h => h.innerText == title))'
}

@test "with 200 machines, outliers are listed first, and a link expands its machine" {
	write_sample_logs 200
	"$PMUTEST" report --format html {1..200}.log >page.html || true
	FRAGMENT='#m7' expect_page_conditions "$SELF_CONTAINED" "$FITS_WIDTH" 'all(".matrix tbody tr").length == 200' \
		'all(".matrix tbody a").slice(0, 3).map(a => a.innerText).join() == "node 7,node 3,node 5"' \
		'all("td.fail")[0].getBoundingClientRect().bottom < 900 - scrollY' \
		'all("a").every(a => document.querySelector(a.hash))' \
		'all("details[open]").map(d => d.id).join() == "m7"' \
		'shown("pre").some(pre => pre.innerText.includes("observed=2000002"))' \
		'shown("rect.ambiguous").length == 1'
}

@test "a label that looks like markup is shown as typed" {
	print_sample_log 's|"rack 4"|"<img src=x onerror=\\"window.ran=1\\">"|; s|Sample CPU|</h2><script>window.ran=1</script>|' >a.log
	"$PMUTEST" report --format html a.log >page.html
	expect_page_conditions '!window.ran' '!all("img").length' 'all(".matrix a")[0].innerText.startsWith("<img src=x")'
}
