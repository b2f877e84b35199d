# This formatter for prove lists every skip and ends with `N passed, N failed`.
package TotalsFormatter;

use strict;
use warnings;
use List::Util qw(max sum0);
use TAP::Formatter::File;
use parent 'TAP::Formatter::Console';

# Streams the output of serial tests, and buffers that of parallel tests.
sub open_test {
	my ($self, $name, $parser) = @_;

	$parser->callback(plan => sub { push @{ $self->{skips} }, "$name: no tests" if !$_[0]->tests_planned });
	$parser->callback(test => sub { push @{ $self->{skips} }, "$name: " . $_[0]->raw if $_[0]->has_skip });
	return $self->jobs > 1 ? $self->TAP::Formatter::File::open_test($name, $parser)
		: $self->SUPER::open_test($name, $parser);
}

# Planned tests that did not run count as failed. Any other problem, such as the exit status, counts as one.
sub count_failures {
	my ($parser) = @_;
	my $missing_count = max(0, ($parser->tests_planned // 0) - $parser->tests_run);

	return max($parser->failed + $missing_count, $parser->has_problems ? 1 : 0);
}

sub summary {
	my ($self, $aggregate, $interrupted) = @_;
	my @skips = @{ $self->{skips} // [] };
	my $passed_count = $aggregate->passed - $aggregate->skipped;
	my $failed_count = sum0(map { count_failures($_) } $aggregate->parsers);

	$self->SUPER::summary($aggregate, $interrupted) if $failed_count;
	print $ENV{CI} ? 'failed, because CI allows no skip' : 'skipped', ": $_\n" for @skips;
	$failed_count += @skips if $ENV{CI};
	print "$passed_count passed, $failed_count failed\n";
	exit 1 if $failed_count || !$passed_count;
}

1;
