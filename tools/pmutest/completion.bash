# shellcheck shell=bash
# Bash completion for pmutest. Flags and names come from the command itself, so they always match it.

_pmutest_complete_words() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_pmutest_complete_list() {
	_pmutest_complete_words "$("${words[0]}" list "$1" 2>/dev/null | cut -f 1)"
}

_pmutest_complete_option_value() {
	local option=${cur%%=*}

	cur=${cur#*=}
	case $option in
	tests | require) _pmutest_complete_list tests ;;
	event) _pmutest_complete_list events ;;
	workload) _pmutest_complete_list workloads && _filedir ;;
	effort) _pmutest_complete_words 'quick full' ;;
	finish) _pmutest_complete_words 'halt poweroff reboot' ;;
	firmware) _pmutest_complete_words 'stay exit' ;;
	console) _pmutest_complete_words 'auto com1 com2 none' ;;
	intrusive | verbose | save) _pmutest_complete_words 'yes no' ;;
	esac
}

_pmutest() {
	# shellcheck disable=SC2034 # _init_completion sets all four
	local cur prev words cword
	_init_completion -n = || return

	if ((cword == 1)); then
		_pmutest_complete_words 'run list image report compare --help --version'
		return
	fi
	case $prev in
	--cpu | --fault | --hazard) _pmutest_complete_list "${prev#--}s" ;;
	--format) _pmutest_complete_words 'text json junit html' ;;
	--events) _filedir -d ;;
	--cpuid | --log | --image | --qemu | --ovmf | --output | -o | --key | --cert) _filedir ;;
	--smp | --seed | --timeout) ;;
	*) _pmutest_complete_operand ;;
	esac
}

_pmutest_complete_operand() {
	case ${words[1]}:$cur in
	*:-*) _pmutest_complete_words "$("${words[0]}" "${words[1]}" --help 2>/dev/null | grep '^  -' | grep -o -- '--[a-z-]*')" ;;
	list:*) _pmutest_complete_words 'tests cpus faults hazards errata bounds events workloads options' ;;
	run:*=* | image:*=*) _pmutest_complete_option_value ;;
	run:* | image:*)
		_pmutest_complete_words "$("${words[0]}" list options 2>/dev/null | sed 's/$/=/')"
		compopt -o nospace
		;;
	*) _filedir ;;
	esac
}

complete -F _pmutest pmutest
