#include "launch/slurm/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <set>

#include "base/json.h"
#include "base/text.h"

namespace trainmark::slurm {
namespace {

constexpr const char* kLedger = "ledger.jsonl";
constexpr const char* kCluster = "cluster.json";
constexpr const char* kClusterVariable = "SLURM_CLUSTERS";
constexpr const char* kCancelled = "cancelled";

}  // namespace

TRAINMARK_JSON_FIELDS(Ticket, FIELD(name) FIELD(index) FIELD(job) FIELD(earlier_attempts)
                                  FIELD(user) FIELD(submitted))

Path Ledger::log_of(const Ticket& ticket) const {
  return folder_ / fmt::format("{}.{}.log", ticket.name, ticket.index);
}

std::vector<Ticket> Ledger::open_tickets() const {
  std::map<size_t, Ticket> by_job;
  std::set<std::string> accepted;
  std::set<std::string> withdrawn;
  for (const std::string& line :
       split_list(read_if_present(folder_ / kLedger).value_or(""), '\n')) {
    const Json record = Json::parse(line, nullptr, false);
    if (!record.is_object()) continue;  // Cut short by a crash, and so never acted on.
    for (const Ticket& ticket : field_or<std::vector<Ticket>>(record, "intended")) {
      by_job[ticket.job] = ticket;
    }
    if (record.contains("accepted")) accepted.insert(record.value("accepted", ""));
    if (record.contains("withdrawn")) withdrawn.insert(record.value("withdrawn", ""));
    if (!record.contains("closed")) continue;
    const auto ticket = by_job.find(field_or<size_t>(record, "job"));
    if (ticket != by_job.end() && ticket->second.name == record.value("closed", "")) {
      by_job.erase(ticket);
    }
  }
  std::vector<Ticket> tickets;
  for (auto& [job, ticket] : by_job) {
    ticket.accepted = accepted.contains(ticket.name);
    if (!withdrawn.contains(ticket.name)) tickets.push_back(ticket);
  }
  return tickets;
}

void Ledger::append(const Json& record, bool durable) const {
  const Path path = folder_ / kLedger;
  Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  // The line break comes first, to end whatever a crash has left.
  if (!file || !write_all(file.get(), "\n" + dump_json(record)) ||
      (durable && fdatasync(file.get()) != 0) || !file.close()) {
    throw system_failure("cannot write " + path.string());
  }
  if (durable) flush_folder(folder_);
}

void Ledger::intend(const std::vector<Ticket>& tickets) const {
  append({{"intended", tickets}}, true);
}

void Ledger::accept(const std::string& name, const std::string& id) const {
  append({{"accepted", name}, {"id", id}}, false);
}

void Ledger::withdraw(const std::string& name) const { append({{"withdrawn", name}}, false); }

void Ledger::close(const Ticket& ticket) const {
  append({{"closed", ticket.name}, {"job", ticket.job}}, false);
}

void Ledger::note_cluster() const {
  if (!is_absent(folder_ / kCluster)) return enter_cluster();
  const std::string named = variable(kClusterVariable).value_or("");
  write_file_atomically(
      folder_ / kCluster,
      dump_json({{"name", named.empty() ? cluster_name() : named}, {"was_named", !named.empty()}}) +
          "\n");
}

void Ledger::enter_cluster() const {
  const auto text = read_if_present(folder_ / kCluster);
  if (!text) return;
  const Json cluster = parse_json(*text, folder_ / kCluster);
  const auto own = field_or<std::string>(cluster, "name");
  unsetenv(kClusterVariable);
  // Naming a cluster needs an accounting database, which a lone cluster may lack.
  const auto is_elsewhere = [&] {
    const std::string here = own.empty() ? "" : cluster_name();
    return !here.empty() && here != own;
  };
  if (field_or(cluster, "was_named", false) || is_elsewhere())
    setenv(kClusterVariable, own.c_str(), 1);
}

void Ledger::ask_to_cancel() const {
  make_folder(folder_);
  write_file(folder_ / kCancelled, "");
}

void Ledger::forget_cancelling() const { unlink((folder_ / kCancelled).c_str()); }

bool Ledger::is_cancelled() const { return access((folder_ / kCancelled).c_str(), F_OK) == 0; }

Queue::Queue(const std::vector<Ticket>& tickets) {
  std::map<uid_t, std::set<std::string>> names;
  for (const Ticket& ticket : tickets) names[ticket.user].insert(ticket.name);
  for (const auto& [user, own] : names) {
    for (const Entry& entry : read_queue(user, {own.begin(), own.end()})) {
      entries_[{entry.name, entry.index}] = entry;
    }
  }
}

const Entry* Queue::find(const Ticket& ticket) const {
  const auto found = entries_.find({ticket.name, ticket.index});
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace trainmark::slurm
