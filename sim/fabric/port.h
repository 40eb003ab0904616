// The fabric's ns-3 devices and channels.
//
// A port sends one packet at a time, and a packet reaches the next node when its last bit has.
// That takes one event for each link, and a second only if the packet had to wait for the port.
// They pass pooled packets, not ns3::Packet, whose copies and tags would cost most of a run.

#ifndef MPRUD_SIM_FABRIC_PORT_H_
#define MPRUD_SIM_FABRIC_PORT_H_

#include <ns3/channel.h>
#include <ns3/net-device.h>
#include <ns3/node.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "sim/fabric/link_faults.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/picoseconds.h"
#include "sim/fabric/world.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

// A host or a switch.
class Station : public ns3::Node {
 public:
  // Makes the device that feeds `link`. The station owns it.
  virtual Port& AddPort(uint32_t link, const Link& spec) = 0;

  // Takes over a packet that `link` has carried here.
  virtual void Accept(uint32_t link, Packet* packet) = 0;
};

class Cable;

// The sending end of one link. A subclass says where its packets come from.
class Port : public ns3::NetDevice {
 public:
  Port(World& world, uint32_t link, const Link& spec)
      : world_(&world),
        link_(link),
        delay_(ToPicoseconds(spec.delay)),
        faults_(link, spec.rate),
        pause_time_(kPauseQuanta * faults_.EndOfTransmission({}, kQuantumBytes)) {}

  void Plug(Station& station, Cable& cable);

  // Fetches into the cache what its next event needs, beside the port itself.
  void PrefetchBeyond() const;

  LinkFaults& faults() { return faults_; }

  // Pauses or resumes the port at the other end. The frame goes ahead of all that is queued, even
  // while this port is paused. Outages and the faults of time hit it, and those of chance do not.
  void SendPauseFrame(bool pause);

  // How long a pause frame holds this port, unless its link goes down first.
  Picoseconds pause_time() const { return pause_time_; }

  // Whether it is paused, no resume frame is on its way, and a pause frame could reach it.
  bool StaysPaused() const;

  // What ns-3 asks of every device. There is no IP stack, so ns3::Packet is refused.
  void SetIfIndex(uint32_t index) override { index_ = index; }
  uint32_t GetIfIndex() const override { return index_; }
  ns3::Ptr<ns3::Channel> GetChannel() const override;
  ns3::Ptr<ns3::Node> GetNode() const override { return station_; }
  void SetNode(ns3::Ptr<ns3::Node> /*node*/) override {}
  void SetAddress(ns3::Address /*address*/) override {}
  ns3::Address GetAddress() const override { return {}; }
  bool SetMtu(uint16_t /*mtu*/) override { return false; }
  uint16_t GetMtu() const override { return static_cast<uint16_t>(world_->spec.mtu); }
  bool IsLinkUp() const override { return faults_.outages().NextDown(now()) > now(); }
  void AddLinkChangeCallback(ns3::Callback<void> /*callback*/) override {}
  bool IsBroadcast() const override { return false; }
  ns3::Address GetBroadcast() const override { return {}; }
  bool IsMulticast() const override { return false; }
  ns3::Address GetMulticast(ns3::Ipv4Address /*group*/) const override { return {}; }
  ns3::Address GetMulticast(ns3::Ipv6Address /*group*/) const override { return {}; }
  bool IsBridge() const override { return false; }
  bool IsPointToPoint() const override { return true; }
  bool NeedsArp() const override { return false; }
  bool SupportsSendFrom() const override { return false; }
  void SetReceiveCallback(ReceiveCallback /*callback*/) override {}
  void SetPromiscReceiveCallback(PromiscReceiveCallback /*callback*/) override {}
  bool Send(ns3::Ptr<ns3::Packet> /*packet*/, const ns3::Address& /*to*/,
            uint16_t /*protocol*/) override {
    return false;
  }
  bool SendFrom(ns3::Ptr<ns3::Packet> /*packet*/, const ns3::Address& /*from*/,
                const ns3::Address& /*to*/, uint16_t /*protocol*/) override {
    return false;
  }

 protected:
  World& world() const { return *world_; }
  uint32_t link() const { return link_; }
  Picoseconds now() const { return world_->now(); }
  Picoseconds free_at() const { return free_at_; }
  bool ready() const { return free_at_ <= now() && paused_until_ <= now(); }

  // Puts a packet on the link. The port must be ready.
  void Transmit(Packet* packet);

  // Arranges for Take() to be called once the port is ready and NextDue() has come.
  void Wake();

 private:
  // The next packet to send, or null.
  virtual Packet* Take() = 0;

  // When Take() will have one, or kForever.
  virtual Picoseconds NextDue() const = 0;

  // The packet that Take() would give now, if that is known.
  virtual const Packet* Waiting() const { return nullptr; }

  void Serve();
  void Launch(Packet* packet, Picoseconds flight, Picoseconds next_down);
  void Land(Packet* packet);
  void OnPauseFrame(bool pause);

  World* world_;
  uint32_t link_;
  Picoseconds delay_;
  LinkFaults faults_;
  Picoseconds pause_time_;
  uint32_t index_ = 0;
  Station* station_ = nullptr;
  Cable* cable_ = nullptr;
  Picoseconds free_at_{};
  Picoseconds wake_at_ = kForever;
  Picoseconds paused_until_{};
  Picoseconds last_frame_lands_{};  // Of the pause and resume frames that it has sent.
  Picoseconds last_resume_lands_{};
};

// Joins two ports.
class Cable final : public ns3::Channel {
 public:
  Cable(Station& first_station, Port& first, Station& second_station, Port& second);

  // Hands a packet that `from` has sent over `link` to the station at the other end.
  void Deliver(const Port& from, uint32_t link, Packet* packet) const {
    stations_[&from == ports_[0] ? 1 : 0]->Accept(link, packet);
  }

  size_t GetNDevices() const override { return ports_.size(); }
  ns3::Ptr<ns3::NetDevice> GetDevice(size_t index) const override { return ports_.at(index); }

 private:
  std::array<Station*, 2> stations_;
  std::array<Port*, 2> ports_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_PORT_H_
